from gym_options.cli import main

raise SystemExit(main())
