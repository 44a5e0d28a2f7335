"""MTC-Net: pre-training on two dates of high-resolution RGB imagery, and fine-tuning."""
