"""The fleet file, and the rules of its rollout. Nothing here reaches Tacker."""
