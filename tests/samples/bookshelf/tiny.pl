UCLA pl 1.0

alu 0 0
rom 0 20 : W
ctl 30 0 DIMS = (25, 16) : N
osc 50 30 : N /FIXED

in 0 12.5
out 60 25
