# Copy to .github/workflows/. It previews each stack that a pull request changes, and posts
# what the change costs. With no credentials, as on a fork, it checks offline and says so.
#
# File names and contents come from the pull request. They reach the shell only as quoted
# variables, never through an expression.
name: kimi-serving

on: pull_request

permissions:
  contents: read

concurrency:
  group: kimi-serving-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  # The folder that holds Pulumi.yaml, the stack files and requirements.txt.
  PROJECT: .

jobs:
  preview:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    defaults:
      run:
        shell: bash
        working-directory: ${{ env.PROJECT }}
    outputs:
      summary: ${{ steps.preview.outputs.summary }}
    steps:
      - uses: actions/checkout@v5
        with:
          # The merge commit and its first parent, the base branch.
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install kimi-serving
        run: |
          python -m venv .venv
          .venv/bin/pip install --quiet -r requirements.txt
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"

      # With no command, this only installs the CLI.
      - uses: pulumi/actions@v7

      - name: Preview the changed stacks
        id: preview
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
          CW_API_TOKEN: ${{ secrets.CW_API_TOKEN }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        run: |
          shopt -s nullglob
          summary="$RUNNER_TEMP/summary.md"
          say() { printf '%s\n\n' "$1" >> "$summary"; }
          : > "$summary"

          # The runner would obey a line of output that starts with "::".
          resume="$(openssl rand -hex 16)"
          echo "::stop-commands::$resume"

          check=(kimi-serving check --markdown)
          if [[ -n "$KUBECONFIG_TEXT" ]]; then
            export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
            (umask 077 && printf '%s\n' "$KUBECONFIG_TEXT" > "$KUBECONFIG")
          elif [[ -z "$CW_API_TOKEN" ]]; then
            check+=(--offline)
          fi

          # A change to a recipe, the program or its version can alter every stack.
          # So can one outside this folder, where a file here points out of it.
          scope=.
          if git grep --quiet --fixed-strings ../ -- 'Pulumi.*' requirements.txt; then
            scope=:/
          fi
          shared="$(git diff --name-only HEAD^ HEAD -- "$scope" ':!Pulumi.*.y*ml' ':(top,exclude)*.md')"
          failed=0
          for file in Pulumi.*.yaml Pulumi.*.yml; do
            if [[ -z "$shared" ]] && git --literal-pathspecs diff --quiet HEAD^ HEAD -- "$file"; then
              continue
            fi
            stack="${file#Pulumi.}"
            stack="${stack%.*}"
            if ! "${check[@]}" -- "$file" > "$RUNNER_TEMP/report.md"; then
              failed=1
              report="$(cat "$RUNNER_TEMP/report.md")"
              say "${report:-A check could not run. See the log of the job.}"
              continue
            fi
            say "$(cat "$RUNNER_TEMP/report.md")"
            if [[ -z "$KUBECONFIG_TEXT$CW_API_TOKEN" ]]; then
              say "This run has no credentials, as on a fork, so Pulumi did not preview it."
            elif [[ -z "$PULUMI_ACCESS_TOKEN$PULUMI_BACKEND_URL" ]]; then
              say "This run has no Pulumi credentials, so Pulumi did not preview it."
            elif pulumi preview --diff --non-interactive --stack="$stack"; then
              say "Pulumi's preview passed. Its diff is in the log of the job."
            else
              failed=1
              say "**Pulumi's preview failed.** See the log of the job."
            fi
          done
          if ! git diff --quiet --no-renames --diff-filter=D HEAD^ HEAD -- 'Pulumi.*.y*ml'; then
            say "A stack file is deleted or renamed. Its stack keeps its GPUs until it is destroyed."
          fi

          cat "$summary"
          echo "::$resume::"
          cat "$summary" >> "$GITHUB_STEP_SUMMARY"
          if (( $(wc -c < "$summary") > 60000 )); then
            echo "The summary is too long for a comment. See the summary of the job." > "$summary"
          fi
          echo "summary=$(base64 -w0 "$summary")" >> "$GITHUB_OUTPUT"
          exit "$failed"

  # A job of its own, so that the pull request's code never runs beside a token that can write.
  comment:
    needs: preview
    # The token of a fork or of Dependabot cannot comment. The summary of the job has the same text.
    if: >-
      !cancelled() && needs.preview.outputs.summary != ''
      && github.event.pull_request.head.repo.full_name == github.repository
      && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - name: Post the summary
        id: comment
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          SUMMARY: ${{ needs.preview.outputs.summary }}
        run: |
          mark='<!-- kimi-serving -->'
          body="$RUNNER_TEMP/comment.md"
          { echo "$mark"; base64 -d <<< "$SUMMARY"; } > "$body"
          issues="repos/$GITHUB_REPOSITORY/issues"
          ours=".[] | select(.user.login == \"github-actions[bot]\" and (.body | startswith(\"$mark\"))) | .id"
          id="$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours" | tail -n 1)"
          if [[ -n "$id" ]]; then
            gh api --silent --method PATCH "$issues/comments/$id" --field "body=@$body"
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field "body=@$body"
          fi
