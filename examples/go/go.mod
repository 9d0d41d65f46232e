module serving

go 1.24

require github.com/pulumi/pulumi/sdk/v3 v3.125.0
