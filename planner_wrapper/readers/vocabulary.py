"""Commands that are refused, and those that are understood and have no effect here."""

from typing import NamedTuple

FORBIDDEN = frozenset(
    """after cd chan close encoding eof exec fblocked fconfigure fcopy fileevent gets interp load
    open read redirect seek sh socket tell unload update vwait zlib""".split()  # noqa: SIM905
)

LOOSENS = "it only takes paths or delays away"
# For each reason: the kind of thing that it leaves unchecked, if any, and the commands.
_GROUPS: dict[str, tuple[str | None, str]] = {
    "this check is not modelled": (
        "not_timed",
        "set_data_check set_clock_gating_check set_max_time_borrow set_max_skew",
    ),
    "the delays that it gives are not modelled": (
        "guessed",
        """set_ideal_latency set_ideal_transition set_resistance set_operating_conditions
        set_voltage set_pvt set_annotated_delay set_annotated_check set_annotated_transition
        set_assigned_delay set_assigned_check set_assigned_transition set_clock_jitter
        remove_clock_latency unset_clock_latency reset_timing_derate unset_timing_derate
        remove_clock_uncertainty unset_clock_uncertainty""",
    ),
    "only setup times are checked": ("hold", "set_min_delay"),
    "this limit is not modelled": (
        "not_modelled",
        "set_max_fanout set_max_capacitance set_min_capacitance set_min_pulse_width",
    ),
    "budgets are the floorplan file's goals": (
        "not_modelled",
        "set_max_area set_max_dynamic_power set_max_leakage_power",
    ),
    LOOSENS: (
        None,
        """set_case_analysis set_disable_timing set_logic_dc set_logic_one set_logic_zero
        set_clock_sense set_sense set_ideal_network set_ideal_net remove_input_delay
        remove_output_delay unset_input_delay unset_output_delay""",
    ),
    "wires are timed as they are placed, and power at full activity": (
        None,
        """set_wire_load_mode set_wire_load_model set_wire_load_min_block_size
        set_wire_load_selection_group set_fanout_load set_port_fanout_number
        set_switching_activity""",
    ),
    "it directs another tool": (
        None,
        """group_path set_critical_range set_size_only set_dont_touch set_dont_touch_network
        set_dont_use set_db set_app_var set_attribute set_property setDesignMode setAnalysisMode
        setMultiCpuUsage set_global suppress_message unsuppress_message set_message_info
        set_fix_multiple_port_nets set_interactive_constraint_modes set_default_view
        set_fix_hold set_clock_gating_style set_level_shifter_strategy
        set_level_shifter_threshold create_op_cond create_opcond
        check_timing report_clocks report_timing report_checks update_timing""",
    ),
    "supplies, states and power cells do not affect placement": (
        None,
        """add_port_state add_power_state add_pst_state
        add_state_transition add_supply_state associate_supply_set bind_checker connect_logic_net
        connect_supply_net connect_supply_set create_composite_domain create_hdl2upf_vct
        create_logic_net create_logic_port create_power_state_group create_power_switch create_pst
        create_supply_net create_supply_port create_supply_set create_upf2hdl_vct
        define_always_on_cell define_diode_clamp define_isolation_cell define_level_shifter_cell
        define_power_switch_cell define_retention_cell describe_state_transition
        load_simstate_behavior map_isolation_cell map_level_shifter_cell map_power_switch
        map_repeater_cell map_retention_cell name_format save_upf set_correlated
        set_design_attributes set_design_top set_domain_supply_net set_domain_voltage
        set_equivalent set_isolation set_isolation_control set_level_shifter
        set_level_shifter_cell set_partial_on_translation set_pin_related_supply
        set_port_attributes set_power_switch set_related_supply_net set_repeater set_retention
        set_retention_control set_retention_elements set_simstate_behavior set_variation
        upf_version use_interface_cell""",
    ),
}


class NoEffect(NamedTuple):
    """Why a command is left out, and the kind of thing that this leaves unchecked, if any."""

    reason: str
    kind: str | None


NO_EFFECT = {
    name: NoEffect(reason, kind)
    for reason, (kind, names) in _GROUPS.items()
    for name in names.split()
}
