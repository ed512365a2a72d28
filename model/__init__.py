"""The network, its presets, saving and loading."""
