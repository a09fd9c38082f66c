title: dvcnn
author: the dvcnn maintainers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "runs", "_build", "notebooks/*.py"]
bibtex_bibfiles: [book/references.bib]

execute:
  execute_notebooks: "off"

# Leave this empty. dvcnn_lib.report.extension finds the address, and adds the buttons that need it.
repository:
  url: ""

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

sphinx:
  extra_extensions:
    - dvcnn_lib.report.extension
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx-mathjax-offline
    - sphinxarg.ext
  config:
    autodoc_mock_imports: [keras, openvino]
    autodoc_typehints: none
    bibtex_reference_style: author_year
    default_role: code
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_scaled_image_link: false  # book.js enlarges every figure
    html_static_path: [book/static]
    myst_dmath_double_inline: true
    myst_heading_anchors: 3
    napoleon_custom_sections: [[Attributes, params_style]]
    nb_code_prompt_hide: Hide the {type}
    nb_code_prompt_show: Show the {type}
    nb_render_markdown_format: myst
    numfig_format: {figure: "Figure %s."}
    smartquotes_action: qe  # or the help's "--download" would begin with a dash
