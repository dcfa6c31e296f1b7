"""What the concepts lean on: the wording of errors, files, settings. A reader can skip it all."""
