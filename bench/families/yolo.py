"""YOLOv5 in four export forms, and YOLOX."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bench.families.common import Activation, Spec, conv_block, picture


class Pair(nn.Module):
    """1x1 then 3x3, with an optional skip connection."""

    def __init__(self, width: int, skip: bool, activation: Activation) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv_block(width, width, activation=activation),
            conv_block(width, width, 3, activation=activation),
        )
        self.skip = skip

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.skip else self.body(x)


class Csp(nn.Module):
    """C3, or with `old` the 2020 BottleneckCSP, whose BatchNorm follows a Concat."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        pairs: int,
        skip: bool,
        activation: Activation,
        old: bool,
    ) -> None:
        super().__init__()
        half = out_channels // 2
        self.deep = nn.Sequential(
            conv_block(in_channels, half, activation=activation),
            *(Pair(half, skip, activation) for _ in range(pairs)),
        )
        self.merge = conv_block(out_channels, out_channels, activation=activation)
        self.side = (
            nn.Conv2d(in_channels, half, 1, bias=False)
            if old
            else conv_block(in_channels, half, activation=activation)
        )
        if old:
            self.deep.append(nn.Conv2d(half, half, 1, bias=False))
            self.merge = nn.Sequential(
                nn.BatchNorm2d(out_channels, eps=1e-3), nn.LeakyReLU(0.1), self.merge
            )

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat((self.deep(x), self.side(x)), 1))


class Pyramid(nn.Module):
    """SPPF (three chained 5x5 pools) or SPP (5, 9 and 13 side by side)."""

    def __init__(self, width: int, chained: bool, activation: Activation) -> None:
        super().__init__()
        self.pre = conv_block(width, width // 2, activation=activation)
        self.post = conv_block(2 * width, width, activation=activation)
        self.chained = chained

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.pre(x)]
        for kernel in (5, 5, 5) if self.chained else (5, 9, 13):
            maps.append(F.max_pool2d(maps[-1 if self.chained else 0], kernel, 1, kernel // 2))
        return self.post(torch.cat(maps, 1))


class SpaceToChannels(nn.Module):
    """The strided slices of the Focus stem."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x[..., i::2, j::2] for j in (0, 1) for i in (0, 1)], 1)


class SpaceToChannelsConv(nn.Module):
    """The same rearrangement as Kneron spells it: Pad, then a 3x3 Conv with one-hot weights."""

    def __init__(self) -> None:
        super().__init__()
        self.picks = torch.zeros(12, 3, 3, 3)
        for out in range(12):
            self.picks[out, out % 3, out // 3 % 2, out // 6] = 1

    def forward(self, x: Tensor) -> Tensor:
        picks = self.picks if x.dtype == torch.float32 else self.picks.double()
        return F.conv2d(F.pad(x, (0, 2, 0, 2)), picks, stride=2)


class YoloBody(nn.Module):
    """CSP backbone and PAN neck, to strides 8, 16, 32. `form` is "v6", "2020", "kneron" or "x"."""

    def __init__(self, width: int, form: str) -> None:
        super().__init__()
        old_acts: dict[str, Activation] = {
            "2020": nn.Hardswish,
            "kneron": partial(nn.LeakyReLU, 0.1),
        }
        activation = old_acts.get(form, nn.SiLU)
        conv = partial(conv_block, activation=activation)
        csp = partial(Csp, activation=activation, old=form in old_acts)
        v6 = form == "v6"
        focus = SpaceToChannelsConv() if form == "kneron" else SpaceToChannels()
        stem = conv(3, width, 6, 2) if v6 else nn.Sequential(focus, conv(12, width, 3))
        self.to8 = nn.Sequential(
            stem,
            conv(width, 2 * width, 3, 2),
            csp(2 * width, 2 * width, 1, True),
            conv(2 * width, 4 * width, 3, 2),
            csp(4 * width, 4 * width, 2 if v6 else 3, True),
        )
        self.to16 = nn.Sequential(
            conv(4 * width, 8 * width, 3, 2), csp(8 * width, 8 * width, 3, True)
        )
        top = [csp(16 * width, 16 * width, 1, v6), Pyramid(16 * width, v6, activation)]
        self.to32 = nn.Sequential(conv(8 * width, 16 * width, 3, 2), *(top if v6 else top[::-1]))
        self.lat32, self.up16 = conv(16 * width, 8 * width), csp(16 * width, 8 * width, 1, False)
        self.lat16, self.out8 = conv(8 * width, 4 * width), csp(8 * width, 4 * width, 1, False)
        self.down8 = conv(4 * width, 4 * width, 3, 2)
        self.out16 = csp(8 * width, 8 * width, 1, False)
        self.down16 = conv(8 * width, 8 * width, 3, 2)
        self.out32 = csp(16 * width, 16 * width, 1, False)

    def forward(self, x: Tensor) -> list[Tensor]:
        f8 = self.to8(x)
        f16 = self.to16(f8)
        t32 = self.lat32(self.to32(f16))
        t16 = self.lat16(self.up16(torch.cat((F.interpolate(t32, scale_factor=2.0), f16), 1)))
        p8 = self.out8(torch.cat((F.interpolate(t16, scale_factor=2.0), f8), 1))
        p16 = self.out16(torch.cat((self.down8(p8), t16), 1))
        return [p8, p16, self.out32(torch.cat((self.down16(p16), t32), 1))]


class YoloV5(nn.Module):
    """Three raw heads [1, 3, H, W, 5 + classes], or with `decode` one [1, boxes, 5 + classes].

    The "kneron" form gives three NCHW maps [1, 3 * (5 + classes), H, W], after a Sigmoid.
    """

    ANCHORS = ((10, 13, 16, 30, 33, 23), (30, 61, 62, 45, 59, 119), (116, 90, 156, 198, 373, 326))

    def __init__(self, width: int, classes: int, form: str, decode: bool) -> None:
        super().__init__()
        self.body = YoloBody(width, form)
        self.form = form
        self.decode = decode
        self.row = classes + 5
        self.heads = nn.ModuleList(nn.Conv2d(m * width, 3 * self.row, 1) for m in (4, 8, 16))

    def boxes(self, raw: Tensor, level: int, h: int, w: int) -> Tensor:
        cells = np.stack(np.meshgrid(np.arange(w), np.arange(h)), -1) - 0.5
        anchors = np.reshape(self.ANCHORS[level], (3, 1, 1, 2))
        grid, prior = (
            torch.tensor(np.broadcast_to(a, (1, 3, h, w, 2)), dtype=raw.dtype)
            for a in (cells, anchors)
        )
        xy, wh, scores = raw.sigmoid().split((2, 2, self.row - 4), 4)
        parts = ((xy * 2 + grid) * (8 << level), (wh * 2) ** 2 * prior, scores)
        return torch.cat(parts, 4).view(-1, 3 * h * w, self.row)

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, ...]:
        if self.form == "kneron":
            return tuple(
                head(f).sigmoid() for head, f in zip(self.heads, self.body(x), strict=True)
            )
        outs = []
        for level, (head, f) in enumerate(zip(self.heads, self.body(x), strict=True)):
            h, w = int(f.shape[2]), int(f.shape[3])
            raw = head(f).view(-1, 3, self.row, h, w).permute(0, 1, 3, 4, 2)
            outs.append(self.boxes(raw, level, h, w) if self.decode else raw)
        return torch.cat(outs, 1) if self.decode else tuple(outs)


class YoloXHead(nn.Module):
    def __init__(self, in_channels: int, width: int, classes: int) -> None:
        super().__init__()
        self.stem = conv_block(in_channels, width)
        self.cls = nn.Sequential(
            conv_block(width, width, 3), conv_block(width, width, 3), nn.Conv2d(width, classes, 1)
        )
        self.reg = nn.Sequential(conv_block(width, width, 3), conv_block(width, width, 3))
        self.box, self.obj = nn.Conv2d(width, 4, 1), nn.Conv2d(width, 1, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        cls, reg = self.cls(x), self.reg(x)
        return torch.cat((self.box(reg), self.obj(reg).sigmoid(), cls.sigmoid()), 1)


class YoloX(nn.Module):
    """YOLOX without in-graph decode: [1, cells, 5 + classes], scores already squashed."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.body = YoloBody(width, "x")
        self.heads = nn.ModuleList(YoloXHead(m * width, 4 * width, classes) for m in (4, 8, 16))

    def forward(self, x: Tensor) -> Tensor:
        maps = [head(f) for head, f in zip(self.heads, self.body(x), strict=True)]
        return torch.cat([m.flatten(2) for m in maps], 2).permute(0, 2, 1)


def specs(full: bool) -> dict[str, Spec]:
    width, classes, frame = (32, 80, (1, 3, 640, 640)) if full else (4, 3, (1, 3, 96, 128))

    def v5(form: str, decode: bool = False) -> Spec:
        build = partial(YoloV5, width, classes, form, decode)
        return Spec(
            build, frame, "images", ["output"], 11, options={"keep_initializers_as_inputs": True}
        )

    yolox = partial(YoloX, width, classes)
    return {
        "yolov5s": v5("v6"),
        "yolov5s_decode": v5("v6", decode=True),
        "yolov5s_2020": v5("2020"),
        "yolov5s_kneron": v5("kneron"),
        "yolox_s": Spec(yolox, frame, "images", ["output"], 11, lambda shape: 255 * picture(shape)),
    }
