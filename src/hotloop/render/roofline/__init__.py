"""The roofline of a machine with loops as points on it, for the terminal or as a picture."""

from hotloop.render.roofline.chart import Point, figure
from hotloop.render.roofline.picture import picture_format, roofline_picture
from hotloop.render.roofline.terminal import print_roofline

__all__ = ["Point", "figure", "picture_format", "print_roofline", "roofline_picture"]
