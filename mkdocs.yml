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

extra_css: [assets/site.css, assets/widgets/widgets.css, assets/running/running.css]
extra_javascript: [{path: assets/site.js, type: module}]

plugins:
  - search
  - autorefs:
      resolve_closest: true
  - mkdocstrings: # for tools/sitegen/reference/api.py
      handlers:
        python:
          options:
            docstring_style: null # docstrings are plain Markdown
            filters: ["!^_"]
            group_by_category: false
            members_order: [__all__, source]
            merge_init_into_class: true
            show_bases: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            separate_signature: true
            signature_crossrefs: true
            line_length: 88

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
      - Overview: index.md
      - quick-start.md
      - changelog.md
  - Book:
      - book/index.md
      - book/tensor.md
      - book/blob.md
      - book/math.md
      - book/protobuf.md
      - book/registry.md
      - book/operator.md
      - book/workspace.md
      - book/net.md
      - book/operator-gradients.md
      - book/gradient-builder.md
      - book/convolution.md
      - book/solvers.md
      - book/prototxt.md
      - book/cuda.md
      - book/one-call.md
      - book/transformer.md
      - book/optimising.md
  - Course:
      - course/index.md
      # The builder lists the pages of these folders, from the course itself.
      - "Part one: build it": course/build/
      - "The modern part": course/modern/
      - "Part two: inside minicaffe": course/inside/
      - course/your-work.md
      - For teachers:
          - course/teachers.md
          - course/questions.md
          - course/projects.md
          - course/adding-an-exercise.md
  - How to:
      - how-to/index.md
      - how-to/published-model.md
      - how-to/export.md
      - how-to/own-images.md
      - how-to/fine-tune.md
      - how-to/two-models.md
      - how-to/debug.md
      - how-to/gpu.md
      - how-to/add-an-operator.md
      - how-to/add-a-layer.md
      - how-to/check-an-implementation.md
      - how-to/from-caffe.md
      - how-to/write-a-page.md
      - how-to/publish.md
  - Reference:
      - reference/index.md
      - reference/operators.md
      - reference/layers.md
      - reference/solver.md
      - reference/commands.md
      - Python:
          - reference/api/building.md
          - reference/api/caffe.md
          - reference/api/data.md
          - reference/api/execution.md
          - reference/api/cuda.md
          - reference/api/other.md
      - reference/limits.md
      - reference/differences.md
      - reference/requirements.md
      - Glossary: glossary.md
      - architecture.md
      - conformance.md
      - mutation.md
      - performance.md
  - Specification:
      - spec/index.md
      - spec/core.md
      - spec/modern.md
      - spec/devices.md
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
          - spec/passes.md
          - spec/gpu.md
          - spec/transformer.md
      - Caffe:
          - spec/proto.md
          - spec/files.md
          - spec/caffe-nets.md
          - spec/caffe-solvers.md
          - spec/pycaffe.md
          - spec/commands.md
          - spec/export.md
      - The project:
          - spec/project.md
          - spec/speed.md
          - spec/course.md
          - spec/suite.md
          - spec/site.md
