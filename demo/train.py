"""Trains the demo detector, and writes shapes.onnx, shapes.png and shapes.json beside this file.

Needs torch, torchvision, onnx and pillow, and about five minutes of one CPU core. The model has
the form of a YOLOv8 export: RGB from 0 to 1 in, and 1 x (4 + classes) x cells out.
"""

import json
import random
from pathlib import Path

import numpy as np
import onnx
import torch
from scenes import NAMES, scene
from torch import Tensor, nn
from torchvision.ops import box_convert, generalized_box_iou_loss, sigmoid_focal_loss

FOLDER = Path(__file__).parent
STRIDE = 16
TRAINING_SIZE, BATCH, STEPS = 128, 16, 4000
WIDTH, HEIGHT = 256, 192  # of the exported model: convolutions do not mind the change
SAMPLE_SEED, SAMPLE_ZOOM = 161, 3


def block(inputs: int, outputs: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def cell_centres(width: int, height: int) -> Tensor:
    """2 x cells: the x and y of each cell's centre, row by row."""
    y, x = torch.meshgrid(
        torch.arange(height // STRIDE), torch.arange(width // STRIDE), indexing="ij"
    )
    return (torch.stack([x, y]).flatten(1) + 0.5) * STRIDE


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.centres = cell_centres(TRAINING_SIZE, TRAINING_SIZE)
        self.layers = nn.Sequential(
            block(3, 16, 2),
            block(16, 24, 2),
            block(24, 32, 2),
            block(32, 32, 1),
            block(32, 48, 2),
            block(48, 48, 1),
            block(48, 48, 1),
            nn.Conv2d(48, 4 + len(NAMES), 1),
        )

    def predict(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's box (centre and size, in pixels) and its class logits."""
        offset, size, logits = self.layers(images).flatten(2).split([2, 2, len(NAMES)], 1)
        boxes = torch.cat([self.centres + offset * STRIDE, size.sigmoid() * TRAINING_SIZE], 1)
        return boxes, logits

    def forward(self, images: Tensor) -> Tensor:
        boxes, logits = self.predict(images)
        return torch.cat([boxes, logits.sigmoid()], 1)


def batch(rng: random.Random, centres: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Pictures, and each cell's box and class. A cell answers for a shape centred near it."""
    cells = centres.numpy().T
    pictures = []
    boxes = np.zeros((BATCH, len(cells), 4), np.float32)
    classes = np.zeros((BATCH, len(cells), len(NAMES)), np.float32)
    for index in range(BATCH):
        picture, objects = scene(rng, TRAINING_SIZE, TRAINING_SIZE, attempts=10)
        pictures.append(np.asarray(picture))
        for kind, box in objects:
            middle = np.add(box[:2], box[2:]) / 2
            near = np.abs(cells - middle).max(1) < 0.7 * STRIDE
            boxes[index, near] = box
            classes[index, near] = np.eye(len(NAMES))[kind]
    images = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2) / 255
    return images, torch.from_numpy(boxes), torch.from_numpy(classes)


def train(model: Detector) -> None:
    rng = random.Random(0)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, STEPS, pct_start=0.1)
    for step in range(STEPS):
        images, true_boxes, true_classes = batch(rng, model.centres)
        boxes, logits = (part.transpose(1, 2) for part in model.predict(images))
        found = true_classes.any(2)
        corners = box_convert(boxes[found], "cxcywh", "xyxy")
        box_loss = generalized_box_iou_loss(corners, true_boxes[found], "mean")
        class_loss = sigmoid_focal_loss(logits, true_classes, -1, 1, "sum") / found.sum()
        optimiser.zero_grad()
        (2 * box_loss + class_loss).backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step}: box {box_loss:.3f}, class {class_loss:.3f}", flush=True)


def export(model: Detector) -> None:
    path = FOLDER / "shapes.onnx"
    model.centres = cell_centres(WIDTH, HEIGHT)
    example = torch.zeros(1, 3, HEIGHT, WIDTH)
    torch.onnx.export(
        model.eval(),
        (example,),
        path,
        input_names=["images"],
        output_names=["output0"],
        opset_version=17,
        dynamo=False,
    )
    exported = onnx.load(path)
    onnx.helper.set_model_props(exported, {"names": str(dict(enumerate(NAMES)))})
    onnx.save(exported, path)


def write_sample() -> None:
    """A scene that training never saw, and where its shapes truly are."""
    picture, objects = scene(random.Random(SAMPLE_SEED), WIDTH, HEIGHT, 24, SAMPLE_ZOOM)
    picture.save(FOLDER / "shapes.png", optimize=True)
    truth = [
        json.dumps({"label": NAMES[kind], "xyxy": [round(edge * SAMPLE_ZOOM) for edge in box]})
        for kind, box in objects
    ]
    (FOLDER / "shapes.json").write_text("[\n  " + ",\n  ".join(truth) + "\n]\n")


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = Detector()
    train(model)
    export(model)
    write_sample()


if __name__ == "__main__":
    main()
