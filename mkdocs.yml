site_name: infobound
site_description: The smallest representation that provably keeps what matters, and the proof.
site_dir: build/site
use_directory_urls: false  # so that the pages also open as plain files
strict: true
hooks: [doctools/site.py]
extra_css: [style.css]
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md, src]

theme:
  name: material
  font: false
  palette: {primary: custom, accent: blue}
  icon: {logo: material/check-decagram}
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.prune, navigation.tabs, toc.follow]

validation:
  nav: {omitted_files: warn}
  links: {absolute_links: warn, anchors: warn, unrecognized_links: warn}

markdown_extensions:
  - admonition
  - tables
  - pymdownx.arithmatex: {generic: true, inline_syntax: [dollar], block_syntax: [dollar]}
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            extensions: [doctools/inheritance.py]
            heading_level: 1
            line_length: 88
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

# doctools/site.py adds index.md (the README), contributing.md, changelog.md and the generated reference.
nav:
  - Start:
      - Home: index.md
      - Quick start: quickstart.md
      - How to read a certificate: guarantee.md
      - Glossary: glossary.md
      - Installing: install.md
  - Tables:
      - Compress a table: compress.md
      - What you can ask for: requirements.md
      - Scorecards: scorecards.md
      - Hide a column: hiding.md
      - Ship a code: shipping.md
      - Check and monitor: monitoring.md
      - Dependent rows: dependence.md
      - Files: files.md
  - More jobs:
      - Shrink embeddings: embeddings.md
      - Choose among your own encoders: select.md
      - Measure information: information.md
      - Bottleneck curves and clusters: solvers.md
      - Neural encoders: neural.md
      - Distil a text encoder: distillation.md
      - Tempered posteriors: posteriors.md
  - Theory:
      - The method: method.md
      - Further proofs: proofs.md
      - Decoders: decoders.md
      - The built-in model: predictor.md
      - Proofs for posteriors: posterior-theory.md
  - Figures:
      - Power and speed: figures.md
      - Image experiments: mnist.md
      - Text experiments: text-experiments.md
  - Reference:
      - Overview: reference.md
  - Project:
      - Contributing: contributing.md
      - Changelog: changelog.md
