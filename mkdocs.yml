site_name: gym_options
site_description: Reinforcement learning with options
strict: true
use_directory_urls: false  # So that the built pages also work as plain files.

theme:
  name: readthedocs
  highlightjs: false  # Code is coloured as the site is built, so the pages load nothing from elsewhere.
  navigation_depth: 2
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            # Docstrings describe arguments of one kind together, as in "start, goal: cells".
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            merge_init_into_class: true

nav:
  - First steps:
      - index.md
      - tutorial.md
      - mdps.md
      - coming-from.md
  - Worlds:
      - worlds.md
      - maps.md
      - tic-tac-toe.md
      - pinball.md
  - Options:
      - wrapper.md
      - any-env.md
      - discovery.md
      - learned-options.md
  - Agents:
      - planning.md
      - learning.md
      - sb3.md
  - Tools:
      - pictures.md
      - commands.md
      - extending.md
  - About:
      - benchmarks.md
      - limits.md
      - architecture.md
  - Reference:
      - reference/worlds.md
      - reference/options.md
      - reference/planning.md
      - reference/learning.md
      - reference/discovery.md
      - reference/sb3.md
      - reference/pictures.md
