"""From files to samples: dataset readers, image files, the demo set and dataflows."""
