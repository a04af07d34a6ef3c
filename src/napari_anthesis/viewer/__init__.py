"""napari's side: reader, writers, samples and layers. No Qt."""
