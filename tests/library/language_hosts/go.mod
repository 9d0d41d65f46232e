module language-hosts

go 1.24

// What CLI 3.125 was released with.
require (
	github.com/pulumi/pulumi-yaml v1.9.1
	github.com/pulumi/pulumi/pkg/v3 v3.125.0
	github.com/pulumi/pulumi/sdk/v3 v3.125.0
)
