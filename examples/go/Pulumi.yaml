name: go
description: KimiServing from Go. First run `pulumi package add ../../plugin`
runtime: go
