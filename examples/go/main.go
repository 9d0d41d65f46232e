package main

import (
	"example.com/pulumi-kimi-serving/sdk/go/kimiserving"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		chat, err := kimiserving.NewKimiServing(ctx, "chat", &kimiserving.KimiServingArgs{
			Model:   pulumi.String("smollm2"),
			Gpu:     pulumi.String("cpu"),
			ApiKeys: config.RequireSecret(ctx, "apiKey"),
			Weights: &kimiserving.WeightsArgs{Mirror: pulumi.String(config.Get(ctx, "mirror"))},
			Rollout: &kimiserving.RolloutArgs{Strategy: kimiserving.RolloutStrategyBlueGreen},
		})
		if err != nil {
			return err
		}
		ctx.Export("endpoint", chat.Endpoint)
		ctx.Export("model", chat.ServedModel)
		return nil
	})
}
