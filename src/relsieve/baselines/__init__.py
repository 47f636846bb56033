"""The methods that both papers compare with. Each is one file, under its `--method` name."""
