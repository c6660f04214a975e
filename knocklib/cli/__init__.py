"""What makes a script a command: its `Params` become flags, and its failures one line."""

from knocklib.cli.params import Checked, flag, param, settings_of, show_settings, with_defaults, without
from knocklib.cli.running import run_step

__all__ = ["Checked", "flag", "param", "run_step", "settings_of", "show_settings", "with_defaults", "without"]
