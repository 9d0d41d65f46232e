// Stands in for pulumi-language-nodejs and pulumi-language-go, which neither conda-forge nor the
// Go module proxy has. It calls Pulumi's own SDK generators, and starts a program that is built.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	golang "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

var lostParent = regexp.MustCompile(`"\./(types/|utilities)`)

type host struct {
	rpc.UnimplementedLanguageRuntimeServer
	isGo   bool
	engine string
}

func (host) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{}, nil
}

func (host) GetRequiredPlugins(context.Context, *rpc.GetRequiredPluginsRequest) (*rpc.GetRequiredPluginsResponse, error) {
	return &rpc.GetRequiredPluginsResponse{}, nil
}

func (h host) GeneratePackage(_ context.Context, req *rpc.GeneratePackageRequest) (*rpc.GeneratePackageResponse, error) {
	files, err := h.generate(req.Schema)
	if err != nil {
		return nil, err
	}
	for name, content := range files {
		path := filepath.Join(req.Directory, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return nil, err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return nil, err
		}
	}
	return &rpc.GeneratePackageResponse{}, nil
}

func (h host) generate(text string) (map[string][]byte, error) {
	var spec schema.PackageSpec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return nil, err
	}
	pkg, err := schema.ImportSpec(spec, nil)
	if err != nil {
		return nil, err
	}
	if h.isGo {
		return golang.GeneratePackage("pulumi", pkg)
	}
	files, err := nodejs.GeneratePackage("pulumi", pkg, nil, nil)
	if err != nil {
		return nil, err
	}
	// This generator relies on how filepath.Rel once behaved, and today's Go leaves it a folder short.
	for _, name := range []string{"types/index.ts", "types/input.ts", "types/output.ts"} {
		files[name] = lostParent.ReplaceAll(files[name], []byte(`"../$1`))
	}
	return files, nil
}

func (h host) Run(_ context.Context, req *rpc.RunRequest) (*rpc.RunResponse, error) {
	config, _ := json.Marshal(req.Config)
	secretKeys, _ := json.Marshal(append([]string{}, req.ConfigSecretKeys...))
	program := exec.Command("./program")
	if !h.isGo {
		program = exec.Command("node", "node_modules/@pulumi/pulumi/cmd/run",
			"--monitor", req.MonitorAddress, "--engine", h.engine, "--organization", req.Organization,
			"--project", req.Project, "--stack", req.Stack, fmt.Sprint("--dry-run=", req.DryRun), ".")
	}
	program.Dir, program.Stdout, program.Stderr = req.Pwd, os.Stdout, os.Stderr
	program.Env = append(os.Environ(),
		"PULUMI_MONITOR="+req.MonitorAddress,
		"PULUMI_ENGINE="+h.engine,
		"PULUMI_ORGANIZATION="+req.Organization,
		"PULUMI_PROJECT="+req.Project,
		"PULUMI_STACK="+req.Stack,
		fmt.Sprint("PULUMI_DRY_RUN=", req.DryRun),
		"PULUMI_CONFIG="+string(config),
		"PULUMI_CONFIG_SECRET_KEYS="+string(secretKeys),
		"PULUMI_NODEJS_TYPESCRIPT=true",
	)
	if err := program.Run(); err != nil {
		return &rpc.RunResponse{Error: err.Error()}, nil
	}
	return &rpc.RunResponse{}, nil
}

func main() {
	h := host{isGo: strings.HasSuffix(os.Args[0], "-go"), engine: os.Args[len(os.Args)-1]}
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(s *grpc.Server) error {
		rpc.RegisterLanguageRuntimeServer(s, h)
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.Port)
	log.Fatal(<-server.Done)
}
