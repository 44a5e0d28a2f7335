"""Group-CL-RC: relation-consistency group contrastive learning for multispectral imagery."""
