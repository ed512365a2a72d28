"""What measures the figures in the manual. Run each as `python -m dev.NAME`, from the top of a checkout."""
