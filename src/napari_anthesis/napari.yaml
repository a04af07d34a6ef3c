name: napari-anthesis
display_name: Anthesis
categories: ["Annotation", "IO", "Measurement"]
contributions:
  commands:
    - id: napari-anthesis.detect
      title: Detect flowers
      python_name: napari_anthesis.widgets.detect:DetectWidget
    - id: napari-anthesis.read
      title: Open a mosaic, photos or a survey file
      python_name: napari_anthesis.viewer.reader:get_reader
    - id: napari-anthesis.write
      title: Export all accepted flowers
      python_name: napari_anthesis.viewer.writer:write_flowers
    - id: napari-anthesis.meadow
      title: Open a drawn meadow
      python_name: napari_anthesis.viewer.samples:drawn_meadow
  widgets:
    - command: napari-anthesis.detect
      display_name: Detect
  readers:
    - command: napari-anthesis.read
      accepts_directories: true
      filename_patterns: ["*.tif", "*.tiff", "*.btf", "*.jpg", "*.jpeg", "*.png", "*.anthesis"]
  writers:
    - command: napari-anthesis.write
      display_name: all accepted flowers
      layer_types: ["shapes"]
      filename_extensions: [".csv", ".json", ".xml", ".txt", ".geojson", ".gpkg", ".anthesis"]
    - command: napari-anthesis.write
      display_name: all accepted flowers
      layer_types: ["points"]
      filename_extensions: [".csv", ".json", ".xml", ".txt", ".geojson", ".gpkg", ".anthesis"]
  sample_data:
    - command: napari-anthesis.meadow
      key: drawn-meadow
      display_name: Drawn meadow
  menus:
    napari/layers/annotate:
      - command: napari-anthesis.detect
    napari/layers/measure:
      - command: napari-anthesis.detect
