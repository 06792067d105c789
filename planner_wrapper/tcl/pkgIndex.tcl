package ifneeded ieda 1.0 [list source -encoding utf-8 [file join $dir ieda.tcl]]
