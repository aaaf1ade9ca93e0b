"""Exports a model with PyTorch. It runs in the exporters' environment."""
# mypy: disable-error-code="import-not-found, misc"

import argparse
import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from torch import Tensor, nn


@dataclass
class Export:
    module: nn.Module
    inputs: dict[str, Tensor]
    outputs: list[str] = field(default_factory=lambda: ["output"])
    dynamic_axes: dict[str, dict[int, str]] = field(default_factory=dict)


class Decoder(nn.Module):
    """A language model whose cache comes in and goes out as plain tensors."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        tokens, mask, positions, *past = inputs
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.model(tokens, mask, positions, cache, use_cache=True)
        return result.logits, *(each for pair in cache.to_legacy_cache() for each in pair)


def smollm2(is_small: bool) -> Export:
    if is_small:
        sizes = {"hidden_size": 192, "intermediate_size": 256, "num_hidden_layers": 2}
        heads = {"num_attention_heads": 6, "num_key_value_heads": 2}
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(500, **sizes, **heads))
    else:
        model = transformers.LlamaForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    config = model.config
    cache = [
        f"{layer}.{kind}" for layer in range(config.num_hidden_layers) for kind in ("key", "value")
    ]
    inputs = {
        "input_ids": torch.ones(2, 3, dtype=torch.int64),
        "attention_mask": torch.ones(2, 8, dtype=torch.int64),
        "position_ids": torch.arange(5, 8).repeat(2, 1),
    }
    axes = {name: {0: "batch", 1: "tokens"} for name in inputs}
    axes["attention_mask"][1] = "total"
    for name in cache:
        shape = (2, config.num_key_value_heads, 5, config.head_dim)
        inputs[f"past_key_values.{name}"] = torch.randn(shape)
        axes[f"past_key_values.{name}"] = {0: "batch", 2: "past"}
    return Export(Decoder(model), inputs, ["logits", *(f"present.{name}" for name in cache)], axes)


def vit_s(is_small: bool) -> Export:
    side, depth = (64, 2) if is_small else (224, 12)
    model = timm.create_model("vit_small_patch16_224", img_size=side, depth=depth)
    return Export(model, {"image": torch.randn(1, 3, side, side)})


def conv_silu(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class CrossStage(nn.Module):
    """Half of the channels go through the blocks, and every stage on the way is concatenated."""

    def __init__(self, inputs: int, outputs: int, blocks: int = 1, adds: bool = False) -> None:
        super().__init__()
        half, self.adds = outputs // 2, adds
        self.first, self.last = conv_silu(inputs, outputs), conv_silu((2 + blocks) * half, outputs)
        self.blocks = nn.ModuleList(
            nn.Sequential(conv_silu(half, half, 3), conv_silu(half, half, 3)) for _ in range(blocks)
        )

    def forward(self, x: Tensor) -> Tensor:
        stages = list(self.first(x).chunk(2, 1))
        for block in self.blocks:
            stages.append(stages[-1] + block(stages[-1]) if self.adds else block(stages[-1]))
        return self.last(torch.cat(stages, 1))


class Detector(nn.Module):
    """YOLOv8n's layout: a backbone, pyramid pooling, a two-way neck, and boxes from 16 bins."""

    BINS, CLASSES, STRIDES = 16, 80, (8, 16, 32)

    def __init__(self, side: int) -> None:
        super().__init__()
        self.stem = conv_silu(3, 16, 3, 2)
        self.backbone = nn.ModuleList(
            nn.Sequential(conv_silu(width // 2, width, 3, 2), CrossStage(width, width, count, True))
            for width, count in ((32, 1), (64, 2), (128, 2), (256, 1))
        )
        self.narrow, self.widen = conv_silu(256, 128), conv_silu(512, 256)
        self.up = nn.ModuleList([CrossStage(384, 128), CrossStage(192, 64)])
        self.shrink = nn.ModuleList([conv_silu(64, 64, 3, 2), conv_silu(128, 128, 3, 2)])
        self.down = nn.ModuleList([CrossStage(192, 128), CrossStage(384, 256)])
        self.heads = nn.ModuleList(
            nn.Sequential(conv_silu(width, n, 3), conv_silu(n, n, 3), nn.Conv2d(n, n, 1))
            for width in (64, 128, 256)
            for n in (4 * self.BINS, self.CLASSES)
        )
        self.expectation = nn.Conv2d(self.BINS, 1, 1, bias=False)
        self.expectation.weight.data = torch.arange(float(self.BINS)).view(1, -1, 1, 1)
        grids = [torch.arange(side // stride) + 0.5 for stride in self.STRIDES]
        self.anchors = torch.cat([torch.cartesian_prod(grid, grid) for grid in grids]).T
        self.strides = torch.cat([torch.full([len(grid) ** 2], side / len(grid)) for grid in grids])

    def features(self, image: Tensor) -> list[Tensor]:
        levels = [self.stem(image)]
        for stage in self.backbone:
            levels.append(stage(levels[-1]))
        pooled = [self.narrow(levels.pop())]
        for _ in range(3):
            pooled.append(nn.functional.max_pool2d(pooled[-1], 5, 1, 2))
        upward = [self.widen(torch.cat(pooled, 1))]
        for stage in self.up:
            larger = nn.functional.interpolate(upward[-1], scale_factor=2.0)
            upward.append(stage(torch.cat([larger, levels.pop()], 1)))
        downward = [upward.pop()]
        for shrink, stage in zip(self.shrink, self.down, strict=True):
            downward.append(stage(torch.cat([shrink(downward[-1]), upward.pop()], 1)))
        return downward

    def forward(self, image: Tensor) -> Tensor:
        maps = [
            torch.cat([self.heads[2 * i](x), self.heads[2 * i + 1](x)], 1).flatten(2)
            for i, x in enumerate(self.features(image))
        ]
        bins, classes = torch.cat(maps, 2).split([4 * self.BINS, self.CLASSES], 1)
        weights = bins.view(1, 4, self.BINS, -1).transpose(1, 2).softmax(1)
        before, after = self.expectation(weights).view(1, 4, -1).chunk(2, 1)
        low, high = self.anchors - before, self.anchors + after
        boxes = torch.cat([(low + high) / 2, high - low], 1) * self.strides
        return torch.cat([boxes, classes.sigmoid()], 1)


class UNet(nn.Module):
    """With batch norm, ReLU and bilinear upsampling, or with instance norm, PReLU and learnt."""

    def __init__(self, has_instance_norm: bool) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            layers: list[nn.Module] = []
            for width in (inputs, outputs):
                layers.append(nn.Conv2d(width, outputs, 3, padding=1))
                if has_instance_norm:
                    layers += [nn.InstanceNorm2d(outputs, affine=True), nn.PReLU()]
                else:
                    layers += [nn.BatchNorm2d(outputs), nn.ReLU()]
            return nn.Sequential(*layers)

        widths = (16, 32, 64, 128)
        self.down = nn.ModuleList([block(3, 16), *(block(width, 2 * width) for width in widths)])
        self.grow = nn.ModuleList(
            nn.ConvTranspose2d(2 * width, 2 * width, 2, 2)
            if has_instance_norm
            else nn.Upsample(scale_factor=2, mode="bilinear")
            for width in widths[::-1]
        )
        self.up = nn.ModuleList(block(3 * width, width) for width in widths[::-1])
        self.classes = nn.Conv2d(16, 2, 1)

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.down[0](image)]
        for block in self.down[1:]:
            skips.append(block(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            x = block(torch.cat([skips.pop(), grow(x)], 1))
        return self.classes(x)


def with_statistics(module: nn.Module, side: int) -> Export:
    """Random weights do for timing, once the batch norms keep the activations at a usual size."""
    image = torch.randn(1, 3, side, side)
    for each in module.modules():
        if isinstance(each, nn.BatchNorm2d):
            each.momentum = 1
    module.train()(image)
    return Export(module, {"image": image})


def yolo(is_small: bool) -> Export:
    side = 96 if is_small else 640
    return with_statistics(Detector(side), side)


def unet(has_instance_norm: bool, is_small: bool) -> Export:
    return with_statistics(UNet(has_instance_norm), 48 if is_small else 256)


def mobilenet(name: str, is_small: bool) -> Export:
    network = importlib.import_module("torchvision.models").get_model(name)
    for each in network.modules():
        # Its default weights are so small that every class would get the same score.
        if isinstance(each, nn.Linear):
            nn.init.kaiming_normal_(each.weight)
    return with_statistics(network, 64 if is_small else 224)


MODELS: dict[str, Callable[[bool], Export]] = {
    "mobilenetv2": functools.partial(mobilenet, "mobilenet_v2"),
    "mobilenetv3": functools.partial(mobilenet, "mobilenet_v3_large"),
    "efficientnet": functools.partial(mobilenet, "efficientnet_b0"),
    "smollm2": smollm2,
    "vit_s": vit_s,
    "yolo": yolo,
    "unet": functools.partial(unet, False),
    "unet_instance": functools.partial(unet, True),
}


def write(export: Export, path: Path, exporter: str, opset: int | None) -> None:
    settings: dict[str, object] = {"dynamo": exporter == "dynamo", "external_data": False}
    if exporter == "torchscript":
        settings["dynamic_axes"] = export.dynamic_axes
    elif export.dynamic_axes:
        settings["dynamic_shapes"] = (tuple(export.dynamic_axes.values()),)
    torch.onnx.export(
        export.module.eval(),
        tuple(export.inputs.values()),
        path,
        input_names=list(export.inputs),
        output_names=export.outputs,
        opset_version=opset,
        verbose=False,
        **settings,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("path", type=Path)
    parser.add_argument("--exporter", choices=["torchscript", "dynamo"], default="torchscript")
    parser.add_argument("--opset", type=int, help="default: the exporter's")
    parser.add_argument("--small", action="store_true", help="the same nodes, for tests")
    options = parser.parse_args()
    torch.manual_seed(0)
    with torch.no_grad():
        write(MODELS[options.model](options.small), options.path, options.exporter, options.opset)


if __name__ == "__main__":
    main()
