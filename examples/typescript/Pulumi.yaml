name: typescript
description: KimiServing from TypeScript. First run `pulumi package add ../../plugin`
runtime: nodejs
