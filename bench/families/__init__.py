"""The model families as PyTorch modules. Each file has specs(full): its models by name."""
