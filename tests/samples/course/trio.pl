in	0	12
out	60	25
