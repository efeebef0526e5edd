std = "lua51"
read_globals = { "ARGV", "KEYS", "redis" }
max_line_length = 100
