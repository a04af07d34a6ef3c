"""Run the command as ``python -m napari_anthesis``."""

from napari_anthesis.cli.main import main

main()
