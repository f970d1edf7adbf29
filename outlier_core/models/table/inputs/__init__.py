"""What relations read: encoded rows, and the terms and partitions that are made of them."""
