"""Needs only the Pulumi SDK. Set `kimiStack` to <organization>/kimi-serving/<stack>."""

import pulumi

kimi = pulumi.StackReference(pulumi.Config().require("kimiStack"))

# Hand these to your application's own resources.
pulumi.export(
    "env",
    {
        "OPENAI_BASE_URL": kimi.require_output("endpoint"),
        "OPENAI_MODEL": kimi.require_output("servedModel"),
    },
)
