project = "tacker-k8s-driver"
copyright = "the tacker-k8s-driver contributors"
extensions = ["oslo_config.sphinxext"]
highlight_language = "text"
html_theme_options = {"page_width": "72em"}
