"""RACB-CGCN: a pixel branch and a superpixel branch, trained on one cube and a few labels."""
