UCLA pl 1.0

a 150 50 : N
ram 100 50 : FS
b 160 60 : FS
rom 160 70 : E /FIXED
io 70 40 : N /FIXED
c 140 80 : N
pad 60 99 : N /FIXED
tap 130 80 : N /FIXED
bump 120 75 : W /FIXED_NI
