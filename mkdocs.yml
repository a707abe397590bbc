site_name: snpexp
site_description: Monte Carlo studies of density estimators
theme:
  name: readthedocs
  highlightjs: false  # which would be loaded from another site
extra_css: [site.css]
use_directory_urls: false  # so that the links work from files too
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false }
            show_root_heading: true
            show_root_full_path: true
            show_bases: false
            show_source: false
            members_order: source
            heading_level: 3
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - Your data: [own-data.md, estimate.md, data-files.md, emm.md]
  - Studies:
      - first-study.md
      - experiment-file.md
      - laboratory.md
      - own-code.md
      - clusters.md
      - analysis.md
      - sharing.md
  - Methods: [methods.md, search.md, densities.md, kernels.md]
  - Reference: [cube.md, api.md, glossary.md, performance.md, architecture.md]
