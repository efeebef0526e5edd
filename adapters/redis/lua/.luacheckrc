std = "lua51"
read_globals = { "ARGV", "KEYS", "bit", "redis", "struct" }
max_line_length = 100
