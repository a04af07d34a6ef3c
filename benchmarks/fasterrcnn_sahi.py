"""SAHI's side of fasterrcnn.py, which runs this in the peers' environment.

SAHI is given no resizing, no cap of 100 boxes, no whole-image pass, 64 px of overlap, and the
fastest of some tile sizes and precisions. It runs with torchvision's 1,000 proposals a tile, and
with every proposal that our engine takes.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import tifffile
import torch
from safetensors.torch import load_file
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from torchvision.models.detection import fasterrcnn_resnet50_fpn

OVERLAP, TILES = 64, (672, 1088, 1568)
UNCAPPED = {
    "rpn_pre_nms_top_n_test": 10**6,
    "rpn_post_nms_top_n_test": 10**6,
    "rpn_score_thresh": 0.3,
}


def race(weights: str, image: str, species: str, threshold: str, device: str, capped: bool) -> dict:
    """Tune on one tile, then time from the file to merged boxes."""
    classes = int(species) + 1
    net = fasterrcnn_resnet50_fpn(
        weights_backbone=None,
        **({} if capped else UNCAPPED),
        num_classes=classes,
        box_detections_per_img=1000,
        box_nms_thresh=0.45,
    )
    net.load_state_dict(load_file(weights))
    model = AutoDetectionModel.from_pretrained(
        "torchvision",
        model=net.to(memory_format=torch.channels_last),
        confidence_threshold=float(threshold),
        device=device,
        category_mapping={str(n): str(n) for n in range(classes)},
        load_at_init=True,
    )
    net.transform.resize = lambda picture, target: (picture, target)
    plain = {part: part.forward for part in (net.backbone, net.rpn.head, net.roi_heads.box_head)}

    def floats(value: object) -> object:
        if isinstance(value, dict):
            return {name: floats(part) for name, part in value.items()}
        return value.float() if isinstance(value, torch.Tensor) else list(map(floats, value))

    def run(pixels: np.ndarray | None, tile: int, half: bool) -> tuple[float, list]:
        # Autocast on the whole model would round the anchors and boxes too.
        cast = torch.autocast(device, torch.bfloat16 if device == "cpu" else torch.float16, half)
        for part, forward in plain.items():
            part.forward = lambda inputs, forward=forward: floats(cast(forward)(inputs))
        start = time.perf_counter()
        with torch.inference_mode():
            result = get_sliced_prediction(
                tifffile.imread(image) if pixels is None else pixels,
                model,
                *(tile, tile, OVERLAP / tile, OVERLAP / tile),
                perform_standard_pred=False,
                postprocess_type="NMS",
                postprocess_class_agnostic=True,
                verbose=0,
            )
        boxes = [list(map(float, box.bbox.to_xyxy())) for box in result.object_prediction_list]
        return time.perf_counter() - start, boxes

    whole = tifffile.imread(image)

    def cost(settings: tuple[int, bool]) -> float:
        tile = settings[0]
        tiles = np.ceil((len(whole) - OVERLAP) / (tile - OVERLAP)) ** 2
        return tiles * min(run(whole[:tile, :tile], *settings)[0] for _ in range(2))

    half = min((True, False), key=lambda half: cost((TILES[0], half)))
    tile = min(TILES, key=lambda tile: cost((tile, half)))
    seconds, boxes = min(run(None, tile, half) for _ in range(2))
    return {
        "settings": {"tile": tile, "half": half, "capped": capped},
        "seconds": seconds,
        "boxes": boxes,
    }


if __name__ == "__main__":
    results = [race(*sys.argv[1:], capped) for capped in (True, False)]
    Path(sys.argv[2]).with_suffix(".json").write_text(json.dumps(results))
