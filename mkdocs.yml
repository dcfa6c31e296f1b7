site_name: minicaffe
site_description: How a deep-learning framework works, from one that is small enough to read
hooks: [tools/site_hooks.py]
watch: [minicaffe]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: |
  /source/

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own fonts: nothing is loaded from the network
  icon:
    logo: material/coffee
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.tabs
    - navigation.prune
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: custom
      toggle: {icon: material/weather-night, name: Switch to dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: custom
      toggle: {icon: material/weather-sunny, name: Switch to light}

extra_css: [assets/site.css]

plugins:
  - search

markdown_extensions:
  - admonition
  - attr_list
  - def_list
  - footnotes
  - md_in_html
  - tables
  - toc: {permalink: true}
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.tabbed: {alternate_style: true}

nav:
  - Home:
      - index.md
  - Book:
      - book/index.md
  - Specification:
      - spec/index.md
      - Data:
          - spec/typemeta.md
          - spec/math.md
          - spec/context.md
          - spec/tensor.md
          - spec/blob.md
      - Execution:
          - spec/registry.md
          - spec/operator.md
          - spec/numerics.md
          - spec/net.md
          - spec/workspace.md
          - spec/gradient.md
          - spec/model.md
          - spec/gpu.md
      - Caffe:
          - spec/proto.md
          - spec/files.md
          - spec/caffe-nets.md
          - spec/caffe-solvers.md
          - spec/commands.md
      - The project:
          - spec/suite.md
