title: dvcnn
author: the dvcnn maintainers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "runs", "_build", "notebooks/*.py"]
bibtex_bibfiles: [book/references.bib]

execute:
  execute_notebooks: "off"

# The repository's address is set here alone. `make notebooks` copies it to where it is needed.
repository:
  url: https://github.com/YOUR_ACCOUNT/dvcnn
  branch: main

launch_buttons:
  colab_url: https://colab.research.google.com

html:
  use_repository_button: true

parse:
  myst_enable_extensions: [colon_fence]

sphinx:
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.napoleon]
  config:
    autodoc_mock_imports: [keras, openvino]
    autodoc_typehints: none
    bibtex_reference_style: author_year
    default_role: code
    html_css_files: [book.css]
    html_static_path: [book/static]
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
