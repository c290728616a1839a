"""A detector's folder: images, and boxes in Create ML JSON, Pascal VOC XML or COCO JSON."""
