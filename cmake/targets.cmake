# Generated from the BUILD files by './dev format'. Do not edit.

_gearbox_library(gearbox_bundles PACKAGE .
  HEADERS runtime/bundle/bundle.h
  DEPS gearbox_interpreter absl::statusor
  PRIVATE_DEPS gearbox_runtime_bundle)

_gearbox_library(gearbox_c_api PACKAGE .
  HEADERS bindings/c/gearbox.h
  PRIVATE_DEPS gearbox_bindings_c)

_gearbox_library(gearbox_cpu_plugin PACKAGE . ALWAYSLINK
  REGISTERS CpuPlugin
  HEADERS delegates/cpu/plugin.h
  PRIVATE_DEPS gearbox_delegates_cpu)

_gearbox_library(gearbox_external_plugin PACKAGE . ALWAYSLINK
  REGISTERS ExternalDelegatePlugin
  HEADERS delegates/external/plugin.h
  PRIVATE_DEPS gearbox_delegates_external)

_gearbox_library(gearbox_fault_plugin PACKAGE . ALWAYSLINK
  REGISTERS FaultPlugin
  HEADERS delegates/testing/fault_plugin.h
  DEPS gearbox_plugin_api
  PRIVATE_DEPS gearbox_delegates_testing)

_gearbox_library(gearbox_gearbox PACKAGE .
  HEADERS acceleration/model_variants.h acceleration/quarantine.h acceleration/record.h acceleration/runner.h acceleration/service.h acceleration/service_options.h acceleration/updates.h acceleration/experiments/events.h acceleration/experiments/metric.h acceleration/trace/trace.h acceleration/updates/options.h acceleration/validation/child.h acceleration/validation/mini_benchmark.h acceleration/validation/options.h configuration/delegate_registry.h configuration/driver.h configuration/plugin_context.h configuration/run_resources.h configuration/settings.h configuration/settings_type.h runtime/error_reporter.h runtime/flex_delegate.h runtime/interpreter.h runtime/interpreter_builder.h runtime/model.h runtime/node_profiler.h runtime/op_resolver.h runtime/profiler.h runtime/signature_runner.h runtime/subgraph.h runtime/type_to_tflitetype.h runtime/c/builtin_op_data.h runtime/c/builtin_ops.h runtime/c/common.h runtime/c/delegate_ptr.h runtime/c/tensor.h runtime/c/types.h runtime/kernels/builtin_op_kernels.h runtime/kernels/register.h ${GEARBOX_BIN}/schema/configuration_generated.h ${GEARBOX_BIN}/schema/enums_generated.h ${GEARBOX_BIN}/schema/model_generated.h ${GEARBOX_BIN}/schema/options2_generated.h ${GEARBOX_BIN}/schema/options_generated.h ${GEARBOX_BIN}/schema/policy_generated.h
  AFTER gearbox_schema_configuration_headers gearbox_schema_enums_headers gearbox_schema_model_headers gearbox_schema_policy_headers
  DEPS gearbox_bundles gearbox_isolation gearbox_service
  PRIVATE_DEPS gearbox_acceleration_runner)

_gearbox_library(gearbox_gpu_plugin PACKAGE . ALWAYSLINK
  REGISTERS GpuPlugin
  FACTS_PREFIX gearbox.opencl. gearbox.vulkan.
  HEADERS delegates/gpu/buffers.h delegates/gpu/plugin.h
  DEPS gearbox_runtime_c absl::statusor
  PRIVATE_DEPS gearbox_delegates_gpu)

_gearbox_library(gearbox_interpreter PACKAGE .
  HEADERS runtime/error_reporter.h runtime/flex_delegate.h runtime/interpreter.h runtime/interpreter_builder.h runtime/model.h runtime/node_profiler.h runtime/op_resolver.h runtime/profiler.h runtime/signature_runner.h runtime/subgraph.h runtime/type_to_tflitetype.h runtime/c/builtin_op_data.h runtime/c/builtin_ops.h runtime/c/common.h runtime/c/delegate_ptr.h runtime/c/tensor.h runtime/c/types.h runtime/kernels/builtin_op_kernels.h runtime/kernels/register.h ${GEARBOX_BIN}/schema/enums_generated.h ${GEARBOX_BIN}/schema/model_generated.h ${GEARBOX_BIN}/schema/options2_generated.h ${GEARBOX_BIN}/schema/options_generated.h runtime/kernels/op_table.inc
  AFTER gearbox_schema_enums_headers gearbox_schema_model_headers
  DEPS gearbox_third_party_flatbuffers_headers
  PRIVATE_DEPS gearbox_runtime_kernels_builtin_ops)

_gearbox_library(gearbox_isolation PACKAGE .
  HEADERS acceleration/isolation/isolation.h
  DEPS gearbox_service
  PRIVATE_DEPS gearbox_acceleration_isolation)

_gearbox_library(gearbox_litert PACKAGE .
  DEPS gearbox_xnnpack_plugin gearbox_bindings_litert_api_include_root
  PRIVATE_DEPS gearbox_bindings_litert_api_delegates)

_gearbox_library(gearbox_litert_c_api PACKAGE .
  DEPS gearbox_litert
  PRIVATE_DEPS gearbox_bindings_litert_api_c_api)

_gearbox_library(gearbox_plugin_api PACKAGE .
  HEADERS configuration/delegate_registry.h configuration/driver.h configuration/plugin_context.h configuration/run_resources.h configuration/settings.h configuration/settings_type.h runtime/c/builtin_op_data.h runtime/c/builtin_ops.h runtime/c/common.h runtime/c/delegate_ptr.h runtime/c/tensor.h runtime/c/types.h runtime/c/opaque/api.h runtime/c/opaque/stable_delegate.h runtime/c/opaque/types.h ${GEARBOX_BIN}/schema/configuration_generated.h ${GEARBOX_BIN}/schema/policy_generated.h
  AFTER gearbox_schema_configuration_headers gearbox_schema_policy_headers
  DEPS gearbox_third_party_flatbuffers_headers absl::status absl::statusor absl::strings
  PRIVATE_DEPS gearbox_configuration_delegate_registry gearbox_configuration_settings)

_gearbox_library(gearbox_service PACKAGE .
  HEADERS acceleration/model_variants.h acceleration/quarantine.h acceleration/record.h acceleration/runner.h acceleration/service.h acceleration/service_options.h acceleration/updates.h acceleration/experiments/events.h acceleration/experiments/metric.h acceleration/trace/trace.h acceleration/updates/options.h acceleration/validation/child.h acceleration/validation/mini_benchmark.h acceleration/validation/options.h configuration/delegate_registry.h configuration/driver.h configuration/plugin_context.h configuration/run_resources.h configuration/settings.h configuration/settings_type.h runtime/error_reporter.h runtime/flex_delegate.h runtime/interpreter.h runtime/interpreter_builder.h runtime/model.h runtime/node_profiler.h runtime/op_resolver.h runtime/profiler.h runtime/signature_runner.h runtime/subgraph.h runtime/type_to_tflitetype.h runtime/c/builtin_op_data.h runtime/c/builtin_ops.h runtime/c/common.h runtime/c/delegate_ptr.h runtime/c/tensor.h runtime/c/types.h runtime/kernels/builtin_op_kernels.h runtime/kernels/register.h ${GEARBOX_BIN}/schema/configuration_generated.h ${GEARBOX_BIN}/schema/enums_generated.h ${GEARBOX_BIN}/schema/model_generated.h ${GEARBOX_BIN}/schema/options2_generated.h ${GEARBOX_BIN}/schema/options_generated.h ${GEARBOX_BIN}/schema/policy_generated.h
  AFTER gearbox_schema_configuration_headers gearbox_schema_enums_headers gearbox_schema_model_headers gearbox_schema_policy_headers
  DEPS gearbox_interpreter gearbox_plugin_api
  PRIVATE_DEPS gearbox_acceleration_service gearbox_acceleration_experiments_events gearbox_acceleration_validation_child gearbox_acceleration_validation_mini_benchmark)

_gearbox_library(gearbox_settings_json PACKAGE .
  HEADERS acceleration/compatibility/database_json.h configuration/settings_json.h
  DEPS gearbox_plugin_api
  PRIVATE_DEPS gearbox_acceleration_compatibility_json gearbox_configuration_settings_json)

_gearbox_library(gearbox_settings_protobuf PACKAGE .
  HEADERS configuration/settings_file.h
  DEPS gearbox_plugin_api
  PRIVATE_DEPS gearbox_configuration_settings_file)

_gearbox_library(gearbox_signed_policies PACKAGE .
  HEADERS configuration/signing/signature.h
  DEPS gearbox_plugin_api
  PRIVATE_DEPS gearbox_configuration_signing_signature)

_gearbox_library(gearbox_stable_plugin PACKAGE . ALWAYSLINK
  REGISTERS GpuModulePlugin StableDelegatePlugin
  HEADERS delegates/stable/plugin.h
  DEPS gearbox_plugin_api
  PRIVATE_DEPS gearbox_delegates_stable)

_gearbox_library(gearbox_xnnpack_plugin PACKAGE . ALWAYSLINK
  REGISTERS XNNPackPlugin
  HEADERS delegates/xnnpack/plugin.h
  PRIVATE_DEPS gearbox_delegates_xnnpack)

_gearbox_library(gearbox_acceleration_compatibility PACKAGE acceleration/compatibility PRIVATE_C_NAMES
  SOURCES acceleration/compatibility/database.cc
  DEPS gearbox_base_file gearbox_base_status_macros gearbox_configuration_policy_tables gearbox_schema_device_database absl::strings)

_gearbox_library(gearbox_acceleration_compatibility_json PACKAGE acceleration/compatibility ALWAYSLINK PRIVATE_C_NAMES
  SOURCES acceleration/compatibility/database_json.cc
  DEPS gearbox_acceleration_compatibility gearbox_base_status_macros gearbox_configuration_encoding_json gearbox_configuration_encoding_text gearbox_schema_device_database absl::strings)

_gearbox_library(gearbox_acceleration_device PACKAGE acceleration/device PRIVATE_C_NAMES
  SOURCES acceleration/device/android.cc acceleration/device/device.cc acceleration/device/opengl.cc acceleration/device/power.cc acceleration/device/probe_memory.cc acceleration/device/probe_thread.cc acceleration/device/system.cc
  DEPS gearbox_acceleration_compatibility gearbox_acceleration_state gearbox_base_file gearbox_base_fingerprint gearbox_base_fork_safety gearbox_base_os gearbox_base_platform gearbox_base_shared_library gearbox_base_shortage gearbox_base_status_macros gearbox_base_stored_file gearbox_base_system gearbox_base_thread gearbox_base_version gearbox_configuration_delegate_registry gearbox_configuration_settings gearbox_configuration_variables absl::no_destructor absl::cleanup absl::strings absl::span gearbox_cpuinfo)

_gearbox_library(gearbox_acceleration_execution PACKAGE acceleration/execution PRIVATE_C_NAMES
  SOURCES acceleration/execution/carried_state.cc acceleration/execution/local_executor.cc
  DEPS gearbox_acceleration_execution_interpreter gearbox_acceleration_launch_context gearbox_runtime_model_state)

_gearbox_library(gearbox_acceleration_execution_interpreter PACKAGE acceleration/execution PRIVATE_C_NAMES
  SOURCES acceleration/execution/cache_run.cc acceleration/execution/cache_update.cc acceleration/execution/candidate_delegate.cc acceleration/execution/delegated_interpreter.cc acceleration/execution/entry_point.cc acceleration/execution/io_bindings.cc acceleration/execution/io_tensor.cc acceleration/execution/model_facts.cc acceleration/execution/model_interface.cc acceleration/execution/placement.cc acceleration/execution/region.cc
  DEPS gearbox_acceleration_policy_candidate gearbox_base_fingerprint gearbox_base_mapped_file gearbox_base_pages gearbox_base_status_macros gearbox_configuration_delegate_registry gearbox_configuration_policy_tables gearbox_runtime gearbox_runtime_c_views gearbox_runtime_core_unresolved_op gearbox_schema_configuration gearbox_schema_model)

_gearbox_library(gearbox_acceleration_execution_tensor_copy PACKAGE acceleration/execution PRIVATE_C_NAMES
  SOURCES acceleration/execution/tensor_copy.cc
  DEPS gearbox_base_status_macros gearbox_runtime_c_views gearbox_runtime_c_views_numbers)

_gearbox_library(gearbox_acceleration_experiments_assignment PACKAGE acceleration/experiments PRIVATE_C_NAMES
  SOURCES acceleration/experiments/assignment.cc
  DEPS gearbox_acceleration_experiments_bucketing gearbox_acceleration_record gearbox_acceleration_policy_conditions gearbox_schema_policy)

_gearbox_library(gearbox_acceleration_experiments_bucketing PACKAGE acceleration/experiments PRIVATE_C_NAMES
  SOURCES acceleration/experiments/bucketing.cc
  OPTIONS -ffp-contract=off)

_gearbox_library(gearbox_acceleration_experiments_event_schema PACKAGE acceleration/experiments PRIVATE_C_NAMES)

_gearbox_library(gearbox_acceleration_experiments_events PACKAGE acceleration/experiments PRIVATE_C_NAMES
  SOURCES acceleration/experiments/events.cc
  DEPS gearbox_acceleration_experiments_storage gearbox_acceleration_updates)

_gearbox_library(gearbox_acceleration_experiments_metric PACKAGE acceleration/experiments PRIVATE_C_NAMES)

_gearbox_library(gearbox_acceleration_experiments_participation PACKAGE acceleration/experiments PRIVATE_C_NAMES
  SOURCES acceleration/experiments/participation.cc
  DEPS gearbox_acceleration_experiments_assignment gearbox_acceleration_experiments_metric gearbox_acceleration_experiments_storage gearbox_acceleration_service_options gearbox_acceleration_policy gearbox_base_fork_safety gearbox_base_version)

_gearbox_library(gearbox_acceleration_experiments_storage PACKAGE acceleration/experiments PRIVATE_C_NAMES
  SOURCES acceleration/experiments/event_log.cc acceleration/experiments/guardrail.cc acceleration/experiments/identity.cc acceleration/experiments/launch_file.cc acceleration/experiments/launch_page.cc acceleration/experiments/retention.cc
  DEPS gearbox_acceleration_experiments_bucketing gearbox_acceleration_experiments_event_schema gearbox_acceleration_state gearbox_base_file gearbox_base_fingerprint gearbox_base_json gearbox_base_resident_memory gearbox_base_status_macros gearbox_base_stored_file gearbox_base_system)

_gearbox_library(gearbox_acceleration_fallback PACKAGE acceleration/fallback PRIVATE_C_NAMES
  SOURCES acceleration/fallback/candidate_chain.cc acceleration/fallback/fallback_executor.cc acceleration/fallback/guard.cc acceleration/fallback/rules.cc acceleration/fallback/shape_memory.cc
  DEPS gearbox_acceleration_execution gearbox_acceleration_validation_validator gearbox_base_fingerprint gearbox_base_fork_safety gearbox_base_status_macros gearbox_base_thread gearbox_schema_policy)

_gearbox_library(gearbox_acceleration_isolation_child_executor PACKAGE acceleration/isolation PRIVATE_C_NAMES
  SOURCES acceleration/isolation/child_executor.cc acceleration/isolation/child_state.cc acceleration/isolation/child_tensors.cc acceleration/isolation/isolated_process.cc acceleration/isolation/reports.cc acceleration/isolation/shared_protocol.cc acceleration/isolation/shared_server.cc
  DEPS gearbox_acceleration_isolation_connection gearbox_acceleration_execution gearbox_base_mapped_file gearbox_base_pages gearbox_base_shared_memory gearbox_base_status_macros gearbox_base_wire gearbox_runtime_model_state)

_gearbox_library(gearbox_acceleration_isolation_connection PACKAGE acceleration/isolation PRIVATE_C_NAMES
  SOURCES acceleration/isolation/connection.cc acceleration/isolation/model_server.cc acceleration/isolation/protocol.cc
  DEPS gearbox_acceleration_record gearbox_acceleration_execution_interpreter gearbox_acceleration_execution_tensor_copy gearbox_acceleration_state gearbox_base_file gearbox_base_fingerprint gearbox_base_os gearbox_base_process gearbox_base_sanitiser gearbox_base_shared_library gearbox_base_shortage gearbox_base_statistics gearbox_base_status_macros gearbox_base_system gearbox_base_version gearbox_base_wire)

_gearbox_library(gearbox_acceleration_isolation PACKAGE acceleration/isolation ALWAYSLINK PRIVATE_C_NAMES
  SOURCES acceleration/isolation/isolation.cc
  DEPS gearbox_acceleration_isolation_child_executor gearbox_base_shared_memory)

_gearbox_library(gearbox_acceleration_policy_candidate PACKAGE acceleration/policy PRIVATE_C_NAMES
  SOURCES acceleration/policy/precision.cc
  DEPS gearbox_configuration_settings gearbox_schema_configuration absl::statusor)

_gearbox_library(gearbox_acceleration_policy_conditions PACKAGE acceleration/policy PRIVATE_C_NAMES
  SOURCES acceleration/policy/conditions.cc
  DEPS gearbox_acceleration_policy_candidate gearbox_configuration_policy_tables gearbox_configuration_variables gearbox_schema_policy absl::strings)

_gearbox_library(gearbox_acceleration_policy PACKAGE acceleration/policy PRIVATE_C_NAMES
  SOURCES acceleration/policy/back_ends.cc acceleration/policy/changes.cc acceleration/policy/decision.cc acceleration/policy/protection.cc acceleration/policy/rules.cc
  DEPS gearbox_acceleration_policy_candidate gearbox_acceleration_policy_conditions gearbox_acceleration_record gearbox_acceleration_experiments_assignment gearbox_base_status_macros gearbox_configuration_delegate_registry gearbox_configuration_policy_check gearbox_configuration_policy_tables gearbox_configuration_settings gearbox_configuration_variables gearbox_configuration_encoding_flatbuffer gearbox_schema_policy absl::strings)

_gearbox_library(gearbox_acceleration_state PACKAGE acceleration/state PRIVATE_C_NAMES
  SOURCES acceleration/state/crash_marker.cc acceleration/state/crash_site.cc acceleration/state/crash_tracker.cc acceleration/state/default_folder.cc acceleration/state/history.cc acceleration/state/marker_file.cc acceleration/state/verdict_store.cc acceleration/state/watchdog.cc
  DEPS gearbox_acceleration_record gearbox_acceleration_policy_candidate gearbox_base_custom_op_scope gearbox_base_fatal_signals gearbox_base_file gearbox_base_fingerprint gearbox_base_fork_safety gearbox_base_os gearbox_base_platform gearbox_base_shortage gearbox_base_status_macros gearbox_base_stored_file gearbox_base_system gearbox_base_thread gearbox_base_version gearbox_configuration_delegate_registry gearbox_configuration_settings gearbox_configuration_encoding_flatbuffer gearbox_schema_policy gearbox_schema_state gearbox_third_party_flatbuffers_headers absl::function_ref absl::strings)

_gearbox_library(gearbox_acceleration_trace_interface PACKAGE acceleration/trace PRIVATE_C_NAMES
  DEPS gearbox_acceleration_record)

_gearbox_library(gearbox_acceleration_trace PACKAGE acceleration/trace PRIVATE_C_NAMES
  SOURCES acceleration/trace/op_tracer.cc acceleration/trace/perfetto_file.cc acceleration/trace/trace.cc
  DEPS gearbox_acceleration_trace_interface gearbox_acceleration_execution_interpreter gearbox_base_file gearbox_base_fork_safety gearbox_base_printable gearbox_base_status_macros)

_gearbox_library(gearbox_acceleration_updates_options PACKAGE acceleration/updates PRIVATE_C_NAMES
  DEPS gearbox_configuration_settings absl::status)

_gearbox_library(gearbox_acceleration_updates PACKAGE acceleration/updates PRIVATE_C_NAMES
  SOURCES acceleration/updates/confinement.cc acceleration/updates/revision.cc acceleration/updates/stored_updates.cc acceleration/updates/trial.cc acceleration/updates/update_log.cc acceleration/updates/update_store.cc
  DEPS gearbox_acceleration_updates_options gearbox_acceleration_record gearbox_acceleration_service_options gearbox_acceleration_experiments_assignment gearbox_acceleration_experiments_bucketing gearbox_acceleration_experiments_storage gearbox_acceleration_policy gearbox_acceleration_state gearbox_base_file gearbox_base_fingerprint gearbox_base_fork_safety gearbox_base_status_macros gearbox_base_stored_file gearbox_base_version gearbox_configuration_external_options gearbox_configuration_policy_check gearbox_configuration_policy_tables gearbox_configuration_settings gearbox_configuration_encoding_flatbuffer gearbox_configuration_encoding_spelling gearbox_schema_configuration gearbox_schema_policy gearbox_schema_state absl::function_ref absl::strings)

_gearbox_library(gearbox_acceleration_validation_child PACKAGE acceleration/validation PRIVATE_C_NAMES
  SOURCES acceleration/validation/child.cc
  DEPS gearbox_acceleration_isolation_child_executor gearbox_acceleration_isolation_connection gearbox_base_fatal_signals gearbox_base_shared_memory gearbox_base_shortage gearbox_base_status_macros gearbox_runtime gearbox_runtime_kernels_linked_kernels gearbox_schema_model)

_gearbox_library(gearbox_acceleration_validation_comparison PACKAGE acceleration/validation PRIVATE_C_NAMES
  SOURCES acceleration/validation/comparison.cc
  DEPS gearbox_acceleration_validation_difference gearbox_acceleration_validation_options gearbox_acceleration_execution_tensor_copy gearbox_acceleration_policy_candidate gearbox_base_status_macros gearbox_runtime_c_views gearbox_runtime_c_views_numbers absl::function_ref absl::span)

_gearbox_library(gearbox_acceleration_validation_difference PACKAGE acceleration/validation INNER_LOOPS PRIVATE_C_NAMES
  SOURCES acceleration/validation/difference.cc
  DEPS gearbox_runtime_c_views_numbers)

_gearbox_library(gearbox_acceleration_validation_mini_benchmark PACKAGE acceleration/validation PRIVATE_C_NAMES
  SOURCES acceleration/validation/mini_benchmark.cc
  DEPS gearbox_acceleration_validation_validator gearbox_acceleration_execution gearbox_acceleration_state gearbox_base_status_macros gearbox_base_thread gearbox_runtime_kernels_linked_kernels gearbox_schema_configuration)

_gearbox_library(gearbox_acceleration_validation_options PACKAGE acceleration/validation PRIVATE_C_NAMES
  DEPS gearbox_runtime_c)

_gearbox_library(gearbox_acceleration_validation_validator PACKAGE acceleration/validation PRIVATE_C_NAMES
  SOURCES acceleration/validation/accuracy_tester.cc acceleration/validation/assessor.cc acceleration/validation/benchmark_events.cc acceleration/validation/coverage.cc acceleration/validation/graph_analysis.cc acceleration/validation/plan.cc acceleration/validation/reference.cc acceleration/validation/replay_checker.cc acceleration/validation/rounding_noise.cc acceleration/validation/seeded_inputs.cc acceleration/validation/timing.cc acceleration/validation/trial_process.cc acceleration/validation/validator.cc acceleration/validation/verdict_book.cc
  DEPS gearbox_acceleration_validation_comparison gearbox_acceleration_validation_options gearbox_acceleration_launch_context gearbox_acceleration_execution gearbox_acceleration_isolation_connection gearbox_acceleration_state gearbox_base_file gearbox_base_fingerprint gearbox_base_mapped_file gearbox_base_os gearbox_base_platform gearbox_base_process gearbox_base_statistics gearbox_base_status_macros gearbox_base_system gearbox_base_thread gearbox_base_unaligned gearbox_configuration_encoding_flatbuffer gearbox_schema_configuration gearbox_schema_policy)

_gearbox_library(gearbox_acceleration_launch_context PACKAGE acceleration PRIVATE_C_NAMES
  SOURCES acceleration/decision_log.cc acceleration/failure.cc acceleration/launch_context.cc
  DEPS gearbox_acceleration_record gearbox_acceleration_service_options gearbox_acceleration_device gearbox_acceleration_experiments_participation gearbox_acceleration_policy gearbox_acceleration_state gearbox_acceleration_validation_options gearbox_base_fingerprint gearbox_base_fork_safety gearbox_base_status_macros gearbox_schema_policy)

_gearbox_library(gearbox_acceleration_quarantine PACKAGE acceleration PRIVATE_C_NAMES
  SOURCES acceleration/quarantine.cc
  DEPS gearbox_acceleration_record gearbox_acceleration_state gearbox_base_status_macros gearbox_base_version)

_gearbox_library(gearbox_acceleration_record PACKAGE acceleration PRIVATE_C_NAMES
  SOURCES acceleration/record.cc
  DEPS gearbox_configuration_settings)

_gearbox_library(gearbox_acceleration_record_json PACKAGE acceleration PRIVATE_C_NAMES
  SOURCES acceleration/record_json.cc
  DEPS gearbox_acceleration_quarantine gearbox_acceleration_record gearbox_base_json)

_gearbox_library(gearbox_acceleration_runner PACKAGE acceleration PRIVATE_C_NAMES
  DEPS gearbox_acceleration_service gearbox_acceleration_isolation gearbox_runtime_bundle gearbox_runtime_kernels_all_kernels)

_gearbox_library(gearbox_acceleration_service PACKAGE acceleration PRIVATE_C_NAMES
  SOURCES acceleration/async_worker.cc acceleration/carry_over.cc acceleration/model_variants.cc acceleration/runner.cc acceleration/runner_conditions.cc acceleration/runner_core.cc acceleration/runner_runs.cc acceleration/runner_updates.cc acceleration/service.cc acceleration/thread_budget.cc acceleration/updates.cc
  DEPS gearbox_acceleration_quarantine gearbox_acceleration_device gearbox_acceleration_execution gearbox_acceleration_experiments_metric gearbox_acceleration_fallback gearbox_acceleration_policy gearbox_acceleration_state gearbox_acceleration_trace gearbox_acceleration_updates gearbox_acceleration_validation_options gearbox_base_file gearbox_base_mapped_file gearbox_base_status_macros gearbox_base_thread gearbox_configuration_policy_check gearbox_configuration_variables gearbox_runtime_c_views gearbox_runtime_kernels_linked_kernels)

_gearbox_library(gearbox_acceleration_service_options PACKAGE acceleration PRIVATE_C_NAMES
  DEPS gearbox_acceleration_record gearbox_acceleration_trace_interface gearbox_configuration_delegate_registry)

_gearbox_library(gearbox_base_android_sources PACKAGE base PRIVATE_C_NAMES
  DEPS gearbox_base_shared_library)

_gearbox_library(gearbox_base_arena_planner PACKAGE base PRIVATE_C_NAMES
  SOURCES base/arena_planner.cc)

_gearbox_library(gearbox_base_avx2 PACKAGE base PRIVATE_C_NAMES
  SOURCES base/avx2.cc)

set(choice_0 base/build_id_elf.cc)
if(GEARBOX_OS STREQUAL "ios")
  set(choice_0 base/build_id_mach_o.cc)
endif()
if(GEARBOX_OS STREQUAL "macos")
  set(choice_0 base/build_id_mach_o.cc)
endif()
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/build_id_pe.cc)
endif()
_gearbox_library(gearbox_base_build_id PACKAGE base PRIVATE_C_NAMES
  SOURCES ${choice_0}
  DEPS gearbox_base_fingerprint gearbox_base_sanitiser absl::span)

set(choice_0)
if(GEARBOX_OS STREQUAL "android")
  set(choice_0 -ldl)
endif()
if(GEARBOX_OS STREQUAL "linux")
  set(choice_0 -ldl)
endif()
_gearbox_library(gearbox_base_c_symbols PACKAGE base PRIVATE_C_NAMES
  LINK_OPTIONS ${choice_0})

_gearbox_library(gearbox_base_console PACKAGE base PRIVATE_C_NAMES
  SOURCES base/console.cc
  DEPS gearbox_base_file)

_gearbox_library(gearbox_base_custom_op_scope PACKAGE base PRIVATE_C_NAMES)

_gearbox_library(gearbox_base_extremes PACKAGE base PRIVATE_C_NAMES)

set(choice_0 base/fatal_signals_posix.cc)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/fatal_signals_windows.cc)
endif()
_gearbox_library(gearbox_base_fatal_signals PACKAGE base PRIVATE_C_NAMES
  SOURCES ${choice_0}
  DEPS gearbox_base_fork_safety gearbox_base_win32 absl::span)

set(choice_0 base/file_handle_posix.cc)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/file_handle_windows.cc)
endif()
_gearbox_library(gearbox_base_file PACKAGE base PRIVATE_C_NAMES
  SOURCES base/file.cc base/file_lock.cc base/folder.cc ${choice_0}
  DEPS gearbox_base_fork_safety gearbox_base_pages gearbox_base_status_macros gearbox_base_win32
  LOCAL_DEFINES _FILE_OFFSET_BITS=64)

set(choice_0)
if(GEARBOX_CPU STREQUAL "x86_64")
  set(choice_0 gearbox_base_fingerprint_avx2)
endif()
set(choice_1)
if(GEARBOX_CPU STREQUAL "x86_64")
  set(choice_1 GEARBOX_HAS_AVX2_HASH)
endif()
_gearbox_library(gearbox_base_fingerprint PACKAGE base PRIVATE_C_NAMES
  SOURCES base/fingerprint.cc
  DEPS gearbox_base_avx2 gearbox_xxhash ${choice_0}
  LOCAL_DEFINES ${choice_1})

if(GEARBOX_CPU STREQUAL "x86_64")
_gearbox_library(gearbox_base_fingerprint_avx2 PACKAGE base INNER_LOOPS PRIVATE_C_NAMES
  SOURCES base/fingerprint_avx2.cc
  DEPS gearbox_xxhash
  OPTIONS -mavx2)
endif()

_gearbox_library(gearbox_base_fixed_point_multiplier PACKAGE base PRIVATE_C_NAMES
  SOURCES base/fixed_point_multiplier.cc)

_gearbox_library(gearbox_base_float8 PACKAGE base PRIVATE_C_NAMES)

set(choice_0 base/fork_safety.cc)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/fork_safety_windows.cc)
endif()
set(choice_1 -pthread)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_1)
endif()
_gearbox_library(gearbox_base_fork_safety PACKAGE base PRIVATE_C_NAMES
  SOURCES ${choice_0}
  LINK_OPTIONS ${choice_1})

_gearbox_library(gearbox_base_half PACKAGE base PRIVATE_C_NAMES
  DEPS gearbox_FP16_fp16)

_gearbox_library(gearbox_base_held_bytes PACKAGE base PRIVATE_C_NAMES
  SOURCES base/held_bytes.cc
  DEPS gearbox_base_mapped_file gearbox_base_pages gearbox_base_status_macros)

_gearbox_library(gearbox_base_json PACKAGE base PRIVATE_C_NAMES
  SOURCES base/json.cc
  DEPS gearbox_base_utf8
  PRIVATE_DEPS gearbox_rapidjson)

set(choice_0 base/file_lease.cc base/stable_mapping_linux.cc)
if(GEARBOX_OS STREQUAL "ios")
  set(choice_0 base/stable_mapping_apple.cc)
endif()
if(GEARBOX_OS STREQUAL "macos")
  set(choice_0 base/stable_mapping_apple.cc)
endif()
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/stable_mapping_windows.cc)
endif()
_gearbox_library(gearbox_base_mapped_file PACKAGE base PRIVATE_C_NAMES
  SOURCES base/mapped_file.cc ${choice_0}
  DEPS gearbox_base_file gearbox_base_fork_safety gearbox_base_pages gearbox_base_platform gearbox_base_status_macros
  LOCAL_DEFINES _FILE_OFFSET_BITS=64)

_gearbox_library(gearbox_base_math_constants PACKAGE base PRIVATE_C_NAMES)

_gearbox_library(gearbox_base_os PACKAGE base PRIVATE_C_NAMES)

set(choice_0 base/pages_posix.cc)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/pages_windows.cc)
endif()
_gearbox_library(gearbox_base_pages PACKAGE base PRIVATE_C_NAMES
  SOURCES ${choice_0}
  DEPS gearbox_base_win32)

set(choice_0 base/platform_posix.cc)
if(GEARBOX_OS STREQUAL "android")
  set(choice_0 base/platform_android.cc)
endif()
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/platform_windows.cc)
endif()
set(choice_1)
if(GEARBOX_OS STREQUAL "android")
  set(choice_1 -ldl -llog -Wl,-z,max-page-size=16384 -Wl,-z,common-page-size=16384 -Wl,--build-id=sha1 -Wl,--no-rosegment)
endif()
if(GEARBOX_OS STREQUAL "linux")
  set(choice_1 -ldl)
endif()
if(GEARBOX_OS STREQUAL "windows")
  set(choice_1 -ladvapi32)
endif()
_gearbox_library(gearbox_base_platform PACKAGE base PRIVATE_C_NAMES
  SOURCES ${choice_0}
  DEPS gearbox_base_printable gearbox_base_win32 absl::cleanup
  LINK_OPTIONS ${choice_1})

_gearbox_library(gearbox_base_printable PACKAGE base PRIVATE_C_NAMES
  SOURCES base/printable.cc
  DEPS gearbox_base_utf8)

set(choice_0 base/process_posix.cc)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/process_windows.cc)
endif()
_gearbox_library(gearbox_base_process PACKAGE base PRIVATE_C_NAMES
  SOURCES base/process.cc ${choice_0}
  DEPS gearbox_base_platform gearbox_base_shortage gearbox_base_status_macros gearbox_base_system gearbox_base_thread gearbox_base_win32 absl::function_ref absl::strings)

_gearbox_library(gearbox_base_resident_memory PACKAGE base PRIVATE_C_NAMES
  SOURCES base/resident_memory.cc
  DEPS gearbox_base_file)

_gearbox_library(gearbox_base_sanitiser PACKAGE base PRIVATE_C_NAMES)

_gearbox_library(gearbox_base_shape PACKAGE base PRIVATE_C_NAMES
  SOURCES base/shape.cc
  DEPS gearbox_base_status_macros absl::strings absl::span)

set(choice_0 base/shared_library_posix.cc)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/shared_library_windows.cc)
endif()
_gearbox_library(gearbox_base_shared_library PACKAGE base PRIVATE_C_NAMES
  SOURCES base/library_file.cc ${choice_0}
  DEPS gearbox_base_file gearbox_base_os gearbox_base_platform gearbox_base_system gearbox_base_win32)

set(choice_0 base/shared_file_posix.cc)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/shared_file_windows.cc)
endif()
_gearbox_library(gearbox_base_shared_memory PACKAGE base PRIVATE_C_NAMES
  SOURCES base/shared_memory.cc ${choice_0}
  DEPS gearbox_base_file gearbox_base_fork_safety gearbox_base_pages gearbox_base_process gearbox_base_shortage gearbox_base_status_macros gearbox_base_system gearbox_base_win32
  LOCAL_DEFINES _FILE_OFFSET_BITS=64)

_gearbox_library(gearbox_base_short_copy PACKAGE base PRIVATE_C_NAMES)

_gearbox_library(gearbox_base_shortage PACKAGE base PRIVATE_C_NAMES)

_gearbox_library(gearbox_base_spirv_packing PACKAGE base PRIVATE_C_NAMES)

_gearbox_library(gearbox_base_statistics PACKAGE base PRIVATE_C_NAMES)

_gearbox_library(gearbox_base_status_macros PACKAGE base PRIVATE_C_NAMES
  DEPS absl::status absl::statusor absl::strings)

_gearbox_library(gearbox_base_stored_file PACKAGE base PRIVATE_C_NAMES
  SOURCES base/stored_file.cc
  DEPS gearbox_base_file gearbox_base_fingerprint gearbox_base_status_macros)

set(choice_0 base/system_posix.cc)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/system_windows.cc)
endif()
_gearbox_library(gearbox_base_system PACKAGE base PRIVATE_C_NAMES
  SOURCES ${choice_0}
  DEPS gearbox_base_platform gearbox_base_win32 absl::strings)

_gearbox_library(gearbox_base_thread PACKAGE base PRIVATE_C_NAMES
  SOURCES base/thread.cc
  DEPS gearbox_base_fork_safety gearbox_base_win32)

_gearbox_library(gearbox_base_unaligned PACKAGE base PRIVATE_C_NAMES)

_gearbox_library(gearbox_base_utf8 PACKAGE base PRIVATE_C_NAMES
  SOURCES base/utf8.cc
  PRIVATE_DEPS gearbox_rapidjson)

_gearbox_library(gearbox_base_version PACKAGE base PRIVATE_C_NAMES)

if(GEARBOX_OS STREQUAL "windows")
_gearbox_library(gearbox_base_wide_text PACKAGE base PRIVATE_C_NAMES
  SOURCES base/wide_text_windows.cc)
endif()

set(choice_0)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0 base/win32.cc)
endif()
set(choice_1)
if(GEARBOX_OS STREQUAL "windows")
  set(choice_1 gearbox_base_wide_text)
endif()
_gearbox_library(gearbox_base_win32 PACKAGE base PRIVATE_C_NAMES
  SOURCES ${choice_0}
  DEPS ${choice_1})

_gearbox_library(gearbox_base_wire PACKAGE base PRIVATE_C_NAMES
  SOURCES base/wire.cc
  DEPS absl::span)

_gearbox_library(gearbox_bindings_c PACKAGE bindings/c ALWAYSLINK PRIVATE_C_NAMES
  SOURCES bindings/c/bundles.cc bindings/c/frame_loop.cc bindings/c/inputs.cc bindings/c/json.cc bindings/c/model.cc bindings/c/runner.cc bindings/c/tensors.cc bindings/c/validation.cc
  DEPS gearbox_acceleration_record_json gearbox_acceleration_runner gearbox_acceleration_service gearbox_acceleration_experiments_events gearbox_acceleration_isolation gearbox_acceleration_validation_child gearbox_base_file gearbox_base_held_bytes gearbox_base_json gearbox_base_shape gearbox_base_status_macros gearbox_base_utf8 gearbox_base_version gearbox_configuration_policy_check gearbox_configuration_policy_tables gearbox_configuration_settings_json gearbox_configuration_variables gearbox_configuration_signing_signature gearbox_runtime_bundle gearbox_runtime_c_views gearbox_schema_model)

_gearbox_library(gearbox_bindings_c_handles PACKAGE bindings/c PRIVATE_C_NAMES
  DEPS gearbox_bindings_c)

_gearbox_library(gearbox_bindings_event_log PACKAGE bindings/event_log PRIVATE_C_NAMES
  SOURCES bindings/event_log/log_event.cc
  DEPS gearbox_acceleration_record gearbox_base_platform gearbox_base_printable absl::strings)

set(choice_0 -Wl,--version-script=${PROJECT_SOURCE_DIR}/bindings/litert/exports.lds -Wl,-soname,libgearbox_delegate.so -Wl,-z,nodelete)
if(GEARBOX_OS STREQUAL "ios")
  set(choice_0 -Wl,-exported_symbols_list,${PROJECT_SOURCE_DIR}/bindings/litert/exports.txt)
endif()
if(GEARBOX_OS STREQUAL "macos")
  set(choice_0 -Wl,-exported_symbols_list,${PROJECT_SOURCE_DIR}/bindings/litert/exports.txt)
endif()
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0)
endif()
set(choice_1 -l:libstdc++.a -static-libgcc -Wl,-z,defs)
if(GEARBOX_OS STREQUAL "android")
  set(choice_1 -Wl,-z,defs)
endif()
if(GEARBOX_OS STREQUAL "ios")
  set(choice_1)
endif()
if(GEARBOX_OS STREQUAL "macos")
  set(choice_1)
endif()
if(GEARBOX_OS STREQUAL "windows")
  set(choice_1)
endif()
_gearbox_program(gearbox_bindings_litert_libgearbox_delegate.so PACKAGE bindings/litert PRIVATE_C_NAMES
  FILE libgearbox_delegate.so SHARED
  SOURCES bindings/litert/assignment.cc bindings/litert/back_end.cc bindings/litert/delegate.cc bindings/litert/dry_run.cc bindings/litert/entry_points.cc bindings/litert/host.cc bindings/litert/host_graph.cc bindings/litert/node_set.cc bindings/litert/partition.cc bindings/litert/session.cc
  DEPS gearbox_acceleration_launch_context gearbox_acceleration_compatibility_json gearbox_acceleration_execution gearbox_acceleration_fallback gearbox_acceleration_validation_validator gearbox_base_c_symbols gearbox_base_file gearbox_base_fingerprint gearbox_base_pages gearbox_base_platform gearbox_base_printable gearbox_base_shared_library gearbox_base_status_macros gearbox_base_version gearbox_bindings_event_log gearbox_configuration_policy_check gearbox_configuration_settings_json gearbox_delegates_cpu gearbox_delegates_external gearbox_delegates_gpu gearbox_delegates_stable_plugin gearbox_delegates_xnnpack gearbox_runtime_c_opaque_headers gearbox_runtime_c_views gearbox_runtime_kernels_all_kernels gearbox_runtime_kernels_linked_kernels gearbox_runtime_writer gearbox_schema_policy
  LINK_OPTIONS ${choice_0} ${choice_1})

_gearbox_library(gearbox_bindings_litert_api_c_api PACKAGE bindings/litert_api ALWAYSLINK PRIVATE_C_NAMES
  SOURCES bindings/litert_api/c/app_delegates.cc bindings/litert_api/c/delegate_names.cc bindings/litert_api/c/interpreter.cc bindings/litert_api/c/interpreter_api.cc bindings/litert_api/c/model.cc bindings/litert_api/c/options.cc bindings/litert_api/c/reporter.cc bindings/litert_api/c/runner_setup.cc bindings/litert_api/c/subgraph_tensors.cc bindings/litert_api/c/tensors.cc
  DEPS gearbox_bindings_litert_api_delegates gearbox_acceleration_runner gearbox_base_c_symbols gearbox_base_platform gearbox_base_status_macros gearbox_base_system gearbox_bindings_c gearbox_bindings_c_handles gearbox_bindings_event_log gearbox_configuration_policy_tables gearbox_runtime gearbox_runtime_c_opaque_api gearbox_runtime_c_views gearbox_runtime_kernels_linked_kernels gearbox_schema_policy absl::strings
  LOCAL_DEFINES TFL_COMPILE_LIBRARY)

_gearbox_library(gearbox_bindings_litert_api_delegates PACKAGE bindings/litert_api PRIVATE_C_NAMES
  SOURCES bindings/litert_api/delegates/create_functions.cc bindings/litert_api/delegates/described_delegate.cc
  DEPS gearbox_base_platform gearbox_base_status_macros gearbox_configuration_delegate_registry gearbox_configuration_settings gearbox_runtime gearbox_runtime_c_opaque_headers gearbox_schema_configuration absl::strings
  LOCAL_DEFINES TFL_COMPILE_LIBRARY)

_gearbox_library(gearbox_bindings_litert_api_include_root PACKAGE bindings/litert_api PRIVATE_C_NAMES
  DEPS gearbox_interpreter gearbox_plugin_api
  INCLUDES bindings/litert_api/include)

set(choice_0 -Wl,--version-script=${PROJECT_SOURCE_DIR}/bindings/litert_api/exports.lds -Wl,-soname,libtensorflowlite_c.so -Wl,-z,nodelete -Wl,-Bsymbolic)
if(GEARBOX_OS STREQUAL "ios")
  set(choice_0 -Wl,-exported_symbols_list,${PROJECT_SOURCE_DIR}/bindings/litert_api/exports.txt)
endif()
if(GEARBOX_OS STREQUAL "macos")
  set(choice_0 -Wl,-exported_symbols_list,${PROJECT_SOURCE_DIR}/bindings/litert_api/exports.txt)
endif()
if(GEARBOX_OS STREQUAL "windows")
  set(choice_0)
endif()
set(choice_1 -l:libstdc++.a -static-libgcc -Wl,-z,defs -Wl,--icf=safe)
if(GEARBOX_OS STREQUAL "android")
  set(choice_1 -Wl,-z,defs)
endif()
if(GEARBOX_OS STREQUAL "ios")
  set(choice_1)
endif()
if(GEARBOX_OS STREQUAL "macos")
  set(choice_1)
endif()
if(GEARBOX_OS STREQUAL "windows")
  set(choice_1)
endif()
_gearbox_program(gearbox_bindings_litert_api_libtensorflowlite_c.so PACKAGE bindings/litert_api PRIVATE_C_NAMES
  FILE libtensorflowlite_c.so SHARED
  DEPS gearbox_bindings_litert_api_c_api gearbox_acceleration_compatibility_json gearbox_delegates_cpu gearbox_delegates_external gearbox_delegates_gpu gearbox_delegates_stable gearbox_delegates_xnnpack
  LINK_OPTIONS ${choice_0} ${choice_1})

_gearbox_library(gearbox_compute_kernels PACKAGE compute INNER_LOOPS PRIVATE_C_NAMES
  SOURCES compute/kernels.cc
  DEPS gearbox_compute_packing gearbox_base_fixed_point_multiplier gearbox_cpuinfo gearbox_highway_hwy
  OPTIONS -ffp-contract=off)

_gearbox_library(gearbox_compute_packing PACKAGE compute INNER_LOOPS PRIVATE_C_NAMES
  SOURCES compute/packing.cc
  DEPS gearbox_highway_hwy)

_gearbox_library(gearbox_compute_portable PACKAGE compute INNER_LOOPS PRIVATE_C_NAMES
  SOURCES compute/portable.cc
  DEPS gearbox_compute_packing gearbox_highway_hwy)

_gearbox_library(gearbox_compute_thread_pool PACKAGE compute PRIVATE_C_NAMES
  SOURCES compute/thread_pool.cc compute/worker_pool.cc
  DEPS gearbox_base_thread absl::function_ref absl::span)

_gearbox_library(gearbox_configuration_encoding_flatbuffer PACKAGE configuration/encoding PRIVATE_C_NAMES
  SOURCES configuration/encoding/copying.cc configuration/encoding/reading.cc configuration/encoding/tables.cc configuration/encoding/verifier.cc
  DEPS gearbox_base_status_macros gearbox_configuration_settings_type gearbox_schema_configuration_enums gearbox_schema_configuration_reflection gearbox_third_party_flatbuffers_headers absl::strings)

_gearbox_library(gearbox_configuration_encoding_json PACKAGE configuration/encoding PRIVATE_C_NAMES
  SOURCES configuration/encoding/json_reader.cc configuration/encoding/json_syntax.cc configuration/encoding/json_writer.cc
  DEPS gearbox_configuration_encoding_flatbuffer gearbox_configuration_encoding_text gearbox_base_json gearbox_base_status_macros gearbox_base_utf8 gearbox_third_party_flatbuffers_headers absl::function_ref absl::strings)

_gearbox_library(gearbox_configuration_encoding_protobuf PACKAGE configuration/encoding PRIVATE_C_NAMES
  SOURCES configuration/encoding/message.cc configuration/encoding/protobuf.cc
  DEPS gearbox_configuration_encoding_flatbuffer gearbox_configuration_encoding_text gearbox_base_status_macros gearbox_base_utf8 gearbox_schema_configuration_descriptors absl::no_destructor absl::strings gearbox_com_google_protobuf_protobuf)

_gearbox_library(gearbox_configuration_encoding_spelling PACKAGE configuration/encoding PRIVATE_C_NAMES
  SOURCES configuration/encoding/spelling.cc
  DEPS absl::strings)

_gearbox_library(gearbox_configuration_encoding_text PACKAGE configuration/encoding PRIVATE_C_NAMES
  SOURCES configuration/encoding/names.cc configuration/encoding/text.cc
  DEPS gearbox_configuration_encoding_flatbuffer gearbox_configuration_encoding_spelling gearbox_base_file gearbox_base_status_macros gearbox_base_utf8 gearbox_third_party_flatbuffers_headers absl::function_ref absl::strings
  PRIVATE_DEPS gearbox_rapidjson)

_gearbox_library(gearbox_configuration_signing_signature PACKAGE configuration/signing PRIVATE_C_NAMES
  SOURCES configuration/signing/keys.cc configuration/signing/signature.cc configuration/signing/signed_policy.cc
  DEPS gearbox_base_status_macros gearbox_configuration_settings absl::strings
  PRIVATE_DEPS gearbox_libsodium)

_gearbox_library(gearbox_configuration_signing_signer PACKAGE configuration/signing PRIVATE_C_NAMES
  SOURCES configuration/signing/signer.cc
  DEPS gearbox_configuration_signing_signature gearbox_base_status_macros
  PRIVATE_DEPS gearbox_libsodium)

_gearbox_library(gearbox_configuration_delegate_provider PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/delegate_provider.cc
  DEPS gearbox_configuration_settings gearbox_base_status_macros gearbox_schema_policy absl::no_destructor
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_configuration_delegate_registry PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/delegate_registry.cc
  DEPS gearbox_configuration_plugin_context gearbox_base_fork_safety gearbox_base_platform gearbox_base_status_macros gearbox_runtime_c gearbox_schema_configuration absl::no_destructor absl::status absl::statusor)

_gearbox_library(gearbox_configuration_external_options PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/external_options.cc
  DEPS gearbox_base_status_macros)

_gearbox_library(gearbox_configuration_plugin_context PACKAGE configuration PRIVATE_C_NAMES
  DEPS gearbox_runtime_c)

_gearbox_library(gearbox_configuration_policy_check PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/experiment_check.cc configuration/expiry.cc configuration/policy_check.cc
  DEPS gearbox_configuration_external_options gearbox_configuration_policy_tables gearbox_configuration_settings_type gearbox_configuration_variables gearbox_base_status_macros gearbox_configuration_encoding_spelling gearbox_schema_policy)

_gearbox_library(gearbox_configuration_policy_tables PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/policy_tables.cc
  DEPS gearbox_configuration_settings_type gearbox_configuration_variables gearbox_configuration_encoding_flatbuffer gearbox_schema_policy gearbox_third_party_flatbuffers_headers absl::strings)

_gearbox_library(gearbox_configuration_settings PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/settings.cc
  DEPS gearbox_configuration_settings_type gearbox_base_file gearbox_base_status_macros gearbox_configuration_encoding_flatbuffer gearbox_schema_configuration gearbox_schema_configuration_reflection gearbox_schema_policy gearbox_third_party_flatbuffers_headers absl::no_destructor absl::statusor)

_gearbox_library(gearbox_configuration_settings_file PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/settings_file.cc
  DEPS gearbox_configuration_policy_tables gearbox_configuration_settings gearbox_configuration_settings_json gearbox_base_file gearbox_base_status_macros gearbox_configuration_encoding_flatbuffer gearbox_configuration_encoding_json gearbox_configuration_encoding_protobuf gearbox_configuration_encoding_text absl::strings)

_gearbox_library(gearbox_configuration_settings_json PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/settings_json.cc
  DEPS gearbox_configuration_settings gearbox_base_file gearbox_base_status_macros gearbox_configuration_encoding_json gearbox_configuration_encoding_text)

_gearbox_library(gearbox_configuration_settings_type PACKAGE configuration PRIVATE_C_NAMES
  DEPS absl::strings)

_gearbox_library(gearbox_configuration_settings_warnings PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/policy_warnings.cc configuration/settings_warnings.cc
  DEPS gearbox_configuration_delegate_registry gearbox_configuration_policy_tables gearbox_configuration_settings gearbox_configuration_variables gearbox_configuration_encoding_flatbuffer gearbox_configuration_encoding_spelling gearbox_schema_configuration gearbox_schema_enums gearbox_schema_policy absl::strings)

_gearbox_library(gearbox_configuration_variables PACKAGE configuration PRIVATE_C_NAMES
  SOURCES configuration/variables.cc
  DEPS absl::strings)

_gearbox_library(gearbox_delegates_cpu PACKAGE delegates/cpu ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/cpu/plugin.cc
  DEPS gearbox_delegates_cpu_engine gearbox_delegates_cpu_engine_plugin gearbox_base_status_macros gearbox_configuration_delegate_registry gearbox_schema_configuration)

_gearbox_library(gearbox_delegates_cpu_engine PACKAGE delegates/cpu PRIVATE_C_NAMES
  SOURCES delegates/cpu/back_end.cc delegates/cpu/kernel.cc delegates/cpu/layers/byte_depthwise.cc delegates/cpu/layers/convolution.cc delegates/cpu/layers/depthwise.cc delegates/cpu/layers/epilogue.cc delegates/cpu/layers/image.cc delegates/cpu/layers/image_ranges.cc delegates/cpu/layers/kernel_selector.cc delegates/cpu/layers/padded_band.cc delegates/cpu/layers/padding.cc delegates/cpu/layers/pixel_layers.cc delegates/cpu/layers/pointwise.cc delegates/cpu/layers/product.cc delegates/cpu/layers/sampling.cc delegates/cpu/layers/step.cc delegates/cpu/layers/streamed.cc delegates/cpu/layers/support.cc delegates/cpu/layers/transposed_convolution.cc delegates/cpu/layers/weights.cc delegates/cpu/layers/winograd.cc delegates/cpu/plan/buffers.cc delegates/cpu/plan/chain.cc delegates/cpu/plan/cuts.cc delegates/cpu/plan/grouping.cc delegates/cpu/plan/lower_precision.cc delegates/cpu/plan/pace.cc delegates/cpu/plan/planner.cc delegates/cpu/plan/precisions.cc delegates/cpu/plan/rewriting.cc delegates/cpu/plan/schedule.cc delegates/cpu/stages/attention.cc delegates/cpu/stages/batch_product.cc delegates/cpu/stages/concatenation.cc delegates/cpu/stages/copies.cc delegates/cpu/stages/host_kernel.cc delegates/cpu/stages/lookup.cc delegates/cpu/stages/mask_ranges.cc delegates/cpu/stages/reduction.cc delegates/cpu/stages/rotary.cc delegates/cpu/stages/row_programs/lower_nodes.cc delegates/cpu/stages/row_programs/lower_recurrent_ops.cc delegates/cpu/stages/row_programs/product.cc delegates/cpu/stages/row_programs/program.cc delegates/cpu/stages/row_programs/selection.cc delegates/cpu/stages/row_programs/stage.cc delegates/cpu/stages/streamed_stages.cc delegates/cpu/stages/views.cc
  DEPS gearbox_base_arena_planner gearbox_base_fingerprint gearbox_base_fixed_point_multiplier gearbox_base_fork_safety gearbox_base_pages gearbox_base_shape gearbox_base_short_copy gearbox_base_status_macros gearbox_compute_kernels gearbox_compute_thread_pool gearbox_configuration_plugin_context gearbox_delegates_graph gearbox_delegates_graph_cache gearbox_runtime_c gearbox_runtime_c_views absl::function_ref absl::status absl::statusor absl::strings absl::span)

_gearbox_library(gearbox_delegates_cpu_engine_plugin PACKAGE delegates/cpu PRIVATE_C_NAMES
  SOURCES delegates/cpu/engine_plugin.cc
  DEPS gearbox_delegates_cpu_engine gearbox_compute_thread_pool gearbox_configuration_delegate_registry)

_gearbox_library(gearbox_delegates_external PACKAGE delegates/external ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/external/plugin.cc
  DEPS gearbox_delegates_external_vendor_library gearbox_base_platform gearbox_base_shared_library gearbox_base_status_macros gearbox_configuration_delegate_registry gearbox_configuration_external_options gearbox_runtime_c_opaque_adapter)

_gearbox_library(gearbox_delegates_external_provider PACKAGE delegates/external ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/external/provider.cc
  DEPS gearbox_delegates_external gearbox_base_status_macros gearbox_configuration_delegate_provider
  OPTIONS -O0 -U_FORTIFY_SOURCE)

set(choice_0)
if(GEARBOX_OS STREQUAL "android")
  set(choice_0 -Wl,--export-dynamic-symbol=TfLite* -Wl,-z,global)
endif()
if(GEARBOX_OS STREQUAL "linux")
  set(choice_0 -Wl,--export-dynamic-symbol=TfLite*)
endif()
_gearbox_library(gearbox_delegates_external_vendor_library PACKAGE delegates/external PRIVATE_C_NAMES
  SOURCES delegates/external/vendor_library.cc
  DEPS gearbox_base_file gearbox_base_os gearbox_base_shared_library gearbox_base_status_macros gearbox_runtime_c absl::strings
  LINK_OPTIONS ${choice_0})

_gearbox_library(gearbox_delegates_gpu_device PACKAGE delegates/gpu PRIVATE_C_NAMES
  SOURCES delegates/gpu/device/cache_folder.cc delegates/gpu/device/device.cc delegates/gpu/device/discovery.cc delegates/gpu/device/driver_calls.cc
  DEPS gearbox_delegates_gpu_plan gearbox_base_file gearbox_base_fork_safety gearbox_base_os gearbox_base_platform gearbox_base_shared_library gearbox_base_stored_file gearbox_base_system gearbox_base_version gearbox_configuration_delegate_registry absl::no_destructor gearbox_zlib
  OPTIONS -Os)

_gearbox_library(gearbox_delegates_gpu_execution PACKAGE delegates/gpu PRIVATE_C_NAMES
  SOURCES delegates/gpu/execution/app_buffers.cc delegates/gpu/execution/dispatcher.cc delegates/gpu/execution/kernel.cc delegates/gpu/execution/memory.cc delegates/gpu/execution/tuner.cc
  DEPS gearbox_delegates_gpu_device gearbox_delegates_gpu_lowering gearbox_base_thread
  OPTIONS -Os)

_gearbox_library(gearbox_delegates_gpu PACKAGE delegates/gpu ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/gpu/apis.cc delegates/gpu/back_end.cc delegates/gpu/buffers.cc delegates/gpu/plugin.cc
  DEPS gearbox_delegates_gpu_execution gearbox_delegates_gpu_opencl gearbox_delegates_gpu_vulkan gearbox_base_fork_safety gearbox_configuration_delegate_registry gearbox_schema_configuration
  OPTIONS -Os)

_gearbox_library(gearbox_delegates_gpu_lowering PACKAGE delegates/gpu PRIVATE_C_NAMES
  SOURCES delegates/gpu/lowering/builder.cc delegates/gpu/lowering/elementwise.cc delegates/gpu/lowering/fused.cc delegates/gpu/lowering/images.cc delegates/gpu/lowering/joining.cc delegates/gpu/lowering/layer.cc delegates/gpu/lowering/lowering.cc delegates/gpu/lowering/movement.cc delegates/gpu/lowering/products.cc delegates/gpu/lowering/reductions.cc delegates/gpu/lowering/winograd.cc
  DEPS gearbox_delegates_gpu_plan gearbox_base_half gearbox_delegates_graph gearbox_runtime_c_views
  OPTIONS -Os)

_gearbox_library(gearbox_delegates_gpu_opencl PACKAGE delegates/gpu PRIVATE_C_NAMES
  SOURCES delegates/gpu/opencl/api.cc delegates/gpu/opencl/device.cc delegates/gpu/opencl/discovery.cc delegates/gpu/opencl/queue.cc
  AFTER gearbox_delegates_gpu_opencl_source
  DEPS gearbox_delegates_gpu_device absl::function_ref gearbox_opencl_headers
  OPTIONS -Os)

_gearbox_generate(gearbox_delegates_gpu_opencl_source PACKAGE delegates/gpu
  INPUTS delegates/gpu/kernels/attention.cl delegates/gpu/kernels/common.cl delegates/gpu/kernels/convolution.cl delegates/gpu/kernels/depthwise.cl delegates/gpu/kernels/functions.cl delegates/gpu/kernels/gemm.cl delegates/gpu/kernels/image.cl delegates/gpu/kernels/library.cl delegates/gpu/kernels/movement.cl delegates/gpu/kernels/opencl.cl delegates/gpu/kernels/reduction.cl delegates/gpu/kernels/tile.cl delegates/gpu/kernels/winograd.cl delegates/gpu/kernels/work_group.cl
  OUTPUTS ${GEARBOX_BIN}/delegates/gpu/kernels/opencl_source.h
  COMMAND ${GEARBOX_CODEGEN} opencl ${GEARBOX_BIN}/delegates/gpu/kernels/opencl_source.h delegates/gpu/kernels/opencl.cl)

_gearbox_library(gearbox_delegates_gpu_plan PACKAGE delegates/gpu PRIVATE_C_NAMES
  SOURCES delegates/gpu/plan/epilogue.cc delegates/gpu/plan/launch.cc delegates/gpu/plan/program_text.cc delegates/gpu/plan/schedule.cc
  DEPS gearbox_base_fingerprint gearbox_base_shape gearbox_base_status_macros
  OPTIONS -Os)

_gearbox_library(gearbox_delegates_gpu_provider PACKAGE delegates/gpu ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/gpu/provider.cc
  DEPS gearbox_delegates_gpu gearbox_base_status_macros gearbox_configuration_delegate_provider
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_generate(gearbox_delegates_gpu_spirv PACKAGE delegates/gpu
  INPUTS delegates/gpu/kernels/attention.cl delegates/gpu/kernels/common.cl delegates/gpu/kernels/constants.inc delegates/gpu/kernels/convolution.cl delegates/gpu/kernels/depthwise.cl delegates/gpu/kernels/functions.cl delegates/gpu/kernels/gemm.cl delegates/gpu/kernels/glsl_maths.glsl delegates/gpu/kernels/image.cl delegates/gpu/kernels/library.cl delegates/gpu/kernels/matrices.comp delegates/gpu/kernels/movement.cl delegates/gpu/kernels/opencl.cl delegates/gpu/kernels/reduction.cl delegates/gpu/kernels/tile.cl delegates/gpu/kernels/vulkan.comp delegates/gpu/kernels/vulkan.glsl delegates/gpu/kernels/winograd.cl delegates/gpu/kernels/work_group.cl
  OUTPUTS ${GEARBOX_BIN}/delegates/gpu/kernels/matrix_spirv.h ${GEARBOX_BIN}/delegates/gpu/kernels/spirv.h
  COMMAND ${GEARBOX_CODEGEN} spirv kSpirv delegates/gpu/kernels/vulkan.comp ${GEARBOX_BIN}/delegates/gpu/kernels/spirv.h ${GEARBOX_GLSLANG}
  COMMAND ${GEARBOX_CODEGEN} spirv kMatrixSpirv delegates/gpu/kernels/matrices.comp ${GEARBOX_BIN}/delegates/gpu/kernels/matrix_spirv.h ${GEARBOX_GLSLANG})

_gearbox_library(gearbox_delegates_gpu_vulkan PACKAGE delegates/gpu PRIVATE_C_NAMES
  SOURCES delegates/gpu/vulkan/allocator.cc delegates/gpu/vulkan/api.cc delegates/gpu/vulkan/device.cc delegates/gpu/vulkan/discovery.cc delegates/gpu/vulkan/import.cc delegates/gpu/vulkan/linker.cc delegates/gpu/vulkan/pipeline.cc delegates/gpu/vulkan/queue.cc delegates/gpu/vulkan/recording.cc delegates/gpu/vulkan/stream.cc
  AFTER gearbox_delegates_gpu_spirv
  DEPS gearbox_delegates_gpu_device gearbox_delegates_gpu_vulkan_functions gearbox_base_spirv_packing gearbox_vulkan_headers
  OPTIONS -Os)

_gearbox_library(gearbox_delegates_gpu_vulkan_functions PACKAGE delegates/gpu PRIVATE_C_NAMES)

_gearbox_library(gearbox_delegates_graph_cache PACKAGE delegates/graph/cache PRIVATE_C_NAMES
  SOURCES delegates/graph/cache/cache_file.cc delegates/graph/cache/keys.cc delegates/graph/cache/shared_weights.cc delegates/graph/cache/weight_cache.cc delegates/graph/cache/weight_store.cc
  DEPS gearbox_base_build_id gearbox_base_file gearbox_base_fingerprint gearbox_base_fork_safety gearbox_base_mapped_file gearbox_base_pages gearbox_base_status_macros gearbox_base_stored_file gearbox_base_version gearbox_configuration_plugin_context gearbox_delegates_graph gearbox_runtime_c gearbox_runtime_c_views absl::cleanup absl::function_ref absl::span gearbox_cpuinfo)

_gearbox_library(gearbox_delegates_graph PACKAGE delegates/graph PRIVATE_C_NAMES
  SOURCES delegates/graph/back_end.cc delegates/graph/graph.cc delegates/graph/node_selection.cc delegates/graph/op_requirements.cc delegates/graph/rewrite.cc delegates/graph/rewrites/activations.cc delegates/graph/rewrites/attention.cc delegates/graph/rewrites/constants.cc delegates/graph/rewrites/duplicates.cc delegates/graph/rewrites/editor.cc delegates/graph/rewrites/halves.cc delegates/graph/rewrites/layer_norm.cc delegates/graph/rewrites/layers.cc delegates/graph/rewrites/layout.cc delegates/graph/rewrites/operands.cc delegates/graph/rewrites/rotary.cc delegates/graph/rewrites/tables.cc delegates/graph/rewrites/transposes.cc delegates/graph/rewrites/views.cc delegates/graph/strided_view.cc
  DEPS gearbox_base_avx2 gearbox_base_fork_safety gearbox_base_half gearbox_base_math_constants gearbox_base_status_macros gearbox_configuration_plugin_context gearbox_runtime_c gearbox_runtime_c_views absl::inlined_vector absl::function_ref absl::statusor absl::span)

_gearbox_library(gearbox_delegates_stable_plugin PACKAGE delegates/stable ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/stable/plugin.cc
  DEPS gearbox_base_file gearbox_base_shared_library gearbox_base_status_macros gearbox_base_system gearbox_configuration_delegate_registry gearbox_configuration_settings gearbox_delegates_external_vendor_library gearbox_runtime_c_opaque_adapter gearbox_schema_configuration absl::no_destructor absl::strings)

_gearbox_library(gearbox_delegates_stable_provider PACKAGE delegates/stable ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/stable/provider.cc
  DEPS gearbox_delegates_stable gearbox_base_status_macros gearbox_configuration_delegate_provider gearbox_configuration_settings_file
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_delegates_stable PACKAGE delegates/stable PRIVATE_C_NAMES
  DEPS gearbox_delegates_stable_plugin gearbox_runtime_c_opaque_api gearbox_runtime_c_opaque_headers)

_gearbox_library(gearbox_delegates_testing PACKAGE delegates/testing ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/testing/fault.cc delegates/testing/fault_plugin.cc
  DEPS gearbox_base_fatal_signals gearbox_base_status_macros gearbox_configuration_delegate_registry gearbox_runtime_c gearbox_runtime_c_views absl::strings)

_gearbox_library(gearbox_delegates_xnnpack_pool PACKAGE delegates/xnnpack/pool PRIVATE_C_NAMES
  SOURCES delegates/xnnpack/pool/pthreadpool_api.cc
  DEPS gearbox_compute_thread_pool gearbox_XNNPACK_headers absl::function_ref gearbox_cpuinfo)

_gearbox_library(gearbox_delegates_xnnpack_back_end PACKAGE delegates/xnnpack PRIVATE_C_NAMES
  SOURCES delegates/xnnpack/back_end.cc delegates/xnnpack/lower_convolutions.cc delegates/xnnpack/lower_elementwise.cc delegates/xnnpack/lower_movement.cc delegates/xnnpack/lower_products.cc delegates/xnnpack/lower_reductions.cc delegates/xnnpack/lowering.cc delegates/xnnpack/segment.cc delegates/xnnpack/steps.cc delegates/xnnpack/subgraph_builder.cc delegates/xnnpack/weights.cc delegates/xnnpack/weights_provider.cc
  DEPS gearbox_base_fingerprint gearbox_base_half gearbox_base_pages gearbox_base_shape gearbox_base_status_macros gearbox_configuration_plugin_context gearbox_delegates_cpu_engine gearbox_delegates_graph gearbox_delegates_graph_cache gearbox_runtime_c gearbox_runtime_c_views gearbox_XNNPACK absl::function_ref absl::status absl::statusor absl::strings absl::span gearbox_cpuinfo)

_gearbox_library(gearbox_delegates_xnnpack_provider PACKAGE delegates/xnnpack ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/xnnpack/provider.cc
  DEPS gearbox_delegates_xnnpack_back_end gearbox_delegates_xnnpack gearbox_configuration_delegate_provider
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_delegates_xnnpack PACKAGE delegates/xnnpack ALWAYSLINK PRIVATE_C_NAMES
  SOURCES delegates/xnnpack/plugin.cc
  DEPS gearbox_delegates_xnnpack_back_end gearbox_configuration_delegate_registry gearbox_delegates_cpu_engine_plugin gearbox_delegates_graph_cache gearbox_runtime_c_default_delegate gearbox_schema_configuration gearbox_cpuinfo)

_gearbox_library(gearbox_packaging_cpp_runtime PACKAGE packaging ALWAYSLINK
  SOURCES packaging/host_allocator.c)

set(choice_0 gearbox_packaging_cpp_runtime)
if(GEARBOX_OS STREQUAL "android")
  set(choice_0)
endif()
set(choice_1 -l:libstdc++.a -static-libgcc)
if(GEARBOX_OS STREQUAL "android")
  set(choice_1)
endif()
_gearbox_program(gearbox_packaging_gearbox PACKAGE packaging
  FILE libgearbox.so SHARED
  WHOLE gearbox_acceleration_record gearbox_acceleration_runner gearbox_acceleration_compatibility_json gearbox_acceleration_experiments_events gearbox_acceleration_isolation gearbox_acceleration_trace gearbox_acceleration_validation_child gearbox_acceleration_validation_mini_benchmark gearbox_bindings_c gearbox_bindings_litert_api_delegates gearbox_configuration_delegate_registry gearbox_configuration_settings gearbox_configuration_settings_json gearbox_configuration_signing_signature gearbox_delegates_cpu gearbox_delegates_external gearbox_delegates_stable gearbox_delegates_gpu gearbox_delegates_xnnpack gearbox_runtime gearbox_runtime_callbacks gearbox_runtime_op_resolver gearbox_runtime_bundle gearbox_runtime_c gearbox_runtime_kernels_builtin_ops ${choice_0}
  LINK_OPTIONS -Wl,--version-script=${PROJECT_SOURCE_DIR}/packaging/libgearbox.lds -Wl,-soname,libgearbox.so -Wl,-z,defs -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,--icf=safe -Wl,-O2 ${choice_1})

_gearbox_library(gearbox_packaging_validation_child_main PACKAGE packaging
  SOURCES packaging/validation_child.c
  DEPS gearbox_bindings_c)

_gearbox_library(gearbox_runtime_bundle PACKAGE runtime/bundle ALWAYSLINK PRIVATE_C_NAMES
  SOURCES runtime/bundle/bundle.cc runtime/bundle/weight_files.cc
  DEPS gearbox_runtime_bundle_listing gearbox_base_file gearbox_base_mapped_file gearbox_base_unaligned gearbox_runtime gearbox_runtime_loader gearbox_runtime_loader_model_file)

_gearbox_library(gearbox_runtime_bundle_listing PACKAGE runtime/bundle PRIVATE_C_NAMES
  SOURCES runtime/bundle/listing.cc runtime/bundle/litertlm.cc runtime/bundle/packed_file.cc runtime/bundle/zip.cc
  DEPS gearbox_base_held_bytes gearbox_base_printable gearbox_base_status_macros gearbox_base_unaligned gearbox_runtime_loader_model_file gearbox_schema_litertlm gearbox_zlib)

_gearbox_library(gearbox_runtime_c_opaque_adapter PACKAGE runtime/c/opaque PRIVATE_C_NAMES
  SOURCES runtime/c/opaque/adapter.cc
  DEPS gearbox_runtime_c_opaque_headers gearbox_base_fork_safety)

_gearbox_library(gearbox_runtime_c_opaque_api PACKAGE runtime/c/opaque ALWAYSLINK PRIVATE_C_NAMES
  SOURCES runtime/c/opaque/context_api.cc runtime/c/opaque/delegate_api.cc runtime/c/opaque/public_names.cc runtime/c/opaque/tensor_api.cc
  DEPS gearbox_runtime_c_opaque_adapter gearbox_runtime_c_opaque_headers gearbox_base_c_symbols gearbox_runtime_callbacks gearbox_runtime_c_views gearbox_runtime_core
  OPTIONS -fvisibility=default)

_gearbox_library(gearbox_runtime_c_opaque_headers PACKAGE runtime/c/opaque PRIVATE_C_NAMES
  DEPS gearbox_runtime_c)

_gearbox_library(gearbox_runtime_c_views_numbers PACKAGE runtime/c/views INNER_LOOPS PRIVATE_C_NAMES
  SOURCES runtime/c/views/numbers.cc
  DEPS gearbox_base_float8 gearbox_base_half gearbox_base_unaligned gearbox_runtime_c)

_gearbox_library(gearbox_runtime_c_views PACKAGE runtime/c/views PRIVATE_C_NAMES
  SOURCES runtime/c/views/element_type.cc runtime/c/views/host_link.cc runtime/c/views/op_name.cc runtime/c/views/sparse_tensor.cc runtime/c/views/string_tensor.cc runtime/c/views/tensor_view.cc runtime/c/views/window.cc
  DEPS gearbox_base_shape gearbox_base_status_macros gearbox_runtime_c gearbox_schema_enums absl::statusor absl::strings absl::span)

_gearbox_library(gearbox_runtime_c PACKAGE runtime/c ALWAYSLINK PRIVATE_C_NAMES
  SOURCES runtime/c/common.cc runtime/c/public_names.cc
  PRIVATE_DEPS gearbox_base_c_symbols
  OPTIONS -fvisibility=default)

_gearbox_library(gearbox_runtime_c_default_delegate PACKAGE runtime/c PRIVATE_C_NAMES
  SOURCES runtime/c/default_delegate.cc
  DEPS gearbox_runtime_c)

_gearbox_library(gearbox_runtime_core PACKAGE runtime/core PRIVATE_C_NAMES
  SOURCES runtime/core/delegate_session.cc runtime/core/delegation.cc runtime/core/executor.cc runtime/core/graph.cc runtime/core/memory_block.cc runtime/core/memory_plan.cc runtime/core/missing_ops.cc runtime/core/partitioner.cc runtime/core/program.cc runtime/core/state_snapshot.cc runtime/core/subgraph.cc runtime/core/subgraph_context.cc runtime/core/tensor_checks.cc runtime/core/tensor_table.cc
  DEPS gearbox_runtime_core_unresolved_op gearbox_base_arena_planner gearbox_base_custom_op_scope gearbox_base_fork_safety gearbox_base_mapped_file gearbox_base_pages gearbox_base_sanitiser gearbox_base_shape gearbox_base_status_macros gearbox_runtime_callbacks gearbox_runtime_c gearbox_runtime_c_views gearbox_runtime_kernels_framework absl::cleanup absl::function_ref absl::status absl::strings absl::span
  PRIVATE_DEPS gearbox_base_os gearbox_runtime_c_opaque_adapter gearbox_schema_enums)

_gearbox_library(gearbox_runtime_core_unresolved_op PACKAGE runtime/core PRIVATE_C_NAMES
  SOURCES runtime/core/unresolved_op.cc
  DEPS gearbox_runtime_c)

_gearbox_library(gearbox_runtime_kernels_arrays PACKAGE runtime/kernels/arrays PRIVATE_C_NAMES
  SOURCES runtime/kernels/arrays/block_quantization.cc runtime/kernels/arrays/converter.cc runtime/kernels/arrays/elements.cc runtime/kernels/arrays/operands.cc runtime/kernels/arrays/scale_runs.cc runtime/kernels/arrays/strided_copy.cc
  DEPS gearbox_base_float8 gearbox_base_half gearbox_runtime_kernels_framework)

_gearbox_library(gearbox_runtime_kernels_control PACKAGE runtime/kernels/control PRIVATE_C_NAMES
  SOURCES runtime/kernels/control/control_flow.cc runtime/kernels/control/loop_analysis.cc runtime/kernels/control/resources.cc runtime/kernels/control/subgraph_call.cc
  DEPS gearbox_runtime_core gearbox_runtime_kernels_framework)

_gearbox_library(gearbox_runtime_kernels_framework PACKAGE runtime/kernels/framework PRIVATE_C_NAMES
  SOURCES runtime/kernels/framework/checks.cc runtime/kernels/framework/half_adapter.cc runtime/kernels/framework/op.cc runtime/kernels/framework/option_map.cc runtime/kernels/framework/quantization.cc runtime/kernels/framework/registration.cc
  DEPS gearbox_base_fixed_point_multiplier gearbox_base_half gearbox_base_shape gearbox_base_status_macros gearbox_runtime_c gearbox_runtime_c_views gearbox_third_party_flatbuffers_headers absl::status absl::statusor absl::strings absl::span)

_gearbox_library(gearbox_runtime_kernels_indexing PACKAGE runtime/kernels/indexing PRIVATE_C_NAMES
  SOURCES runtime/kernels/indexing/gather.cc runtime/kernels/indexing/lookup.cc runtime/kernels/indexing/positions.cc runtime/kernels/indexing/scatter.cc
  DEPS gearbox_base_short_copy gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework)

_gearbox_library(gearbox_runtime_kernels_language PACKAGE runtime/kernels/language INNER_LOOPS PRIVATE_C_NAMES
  SOURCES runtime/kernels/language/attention.cc
  DEPS gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework gearbox_runtime_kernels_linear)

_gearbox_library(gearbox_runtime_kernels_linear PACKAGE runtime/kernels/linear INNER_LOOPS PRIVATE_C_NAMES
  SOURCES runtime/kernels/linear/arithmetic.cc runtime/kernels/linear/conv.cc runtime/kernels/linear/depthwise_conv.cc runtime/kernels/linear/matmul.cc runtime/kernels/linear/output_stage.cc runtime/kernels/linear/packed_weights.cc runtime/kernels/linear/product_shape.cc runtime/kernels/linear/real_product.cc runtime/kernels/linear/transpose_conv.cc
  DEPS gearbox_base_avx2 gearbox_base_extremes gearbox_base_half gearbox_base_math_constants gearbox_base_pages gearbox_compute_portable gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework)

_gearbox_library(gearbox_runtime_kernels_lists PACKAGE runtime/kernels/lists PRIVATE_C_NAMES
  SOURCES runtime/kernels/lists/list_ops.cc runtime/kernels/lists/tensor_list.cc
  DEPS gearbox_base_unaligned gearbox_runtime_core gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework gearbox_runtime_kernels_stablehlo)

_gearbox_library(gearbox_runtime_kernels_math PACKAGE runtime/kernels/math PRIVATE_C_NAMES
  SOURCES runtime/kernels/math/binary.cc runtime/kernels/math/binary_kernel.cc runtime/kernels/math/cast.cc runtime/kernels/math/erf.cc runtime/kernels/math/numeric_verify.cc runtime/kernels/math/quantize.cc runtime/kernels/math/random.cc runtime/kernels/math/random_bits.cc runtime/kernels/math/select.cc runtime/kernels/math/unary.cc runtime/kernels/math/unary_kernel.cc
  DEPS gearbox_base_extremes gearbox_base_math_constants gearbox_compute_portable gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework)

_gearbox_library(gearbox_runtime_kernels_movement PACKAGE runtime/kernels/movement PRIVATE_C_NAMES
  SOURCES runtime/kernels/movement/blocks.cc runtime/kernels/movement/copy_kernel.cc runtime/kernels/movement/join.cc runtime/kernels/movement/pad.cc runtime/kernels/movement/rearrange.cc runtime/kernels/movement/reshape.cc runtime/kernels/movement/slice.cc
  DEPS gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework)

_gearbox_library(gearbox_runtime_kernels_recurrent PACKAGE runtime/kernels/recurrent PRIVATE_C_NAMES
  SOURCES runtime/kernels/recurrent/cell.cc runtime/kernels/recurrent/fixed_point.cc runtime/kernels/recurrent/integer_lstm_cell.cc runtime/kernels/recurrent/lstm.cc runtime/kernels/recurrent/lstm_cell.cc runtime/kernels/recurrent/rnn.cc runtime/kernels/recurrent/sequence_kernel.cc runtime/kernels/recurrent/svdf.cc
  DEPS gearbox_compute_portable gearbox_runtime_kernels_framework gearbox_runtime_kernels_linear)

_gearbox_library(gearbox_runtime_kernels_reduce PACKAGE runtime/kernels/reduce PRIVATE_C_NAMES
  SOURCES runtime/kernels/reduce/accumulator.cc runtime/kernels/reduce/reduce.cc runtime/kernels/reduce/scan.cc runtime/kernels/reduce/sort.cc
  DEPS gearbox_base_extremes gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework gearbox_runtime_kernels_linear)

_gearbox_library(gearbox_runtime_kernels_signal PACKAGE runtime/kernels/signal INNER_LOOPS PRIVATE_C_NAMES
  SOURCES runtime/kernels/signal/audio.cc runtime/kernels/signal/fft.cc runtime/kernels/signal/hadamard.cc runtime/kernels/signal/rfft2d.cc
  DEPS gearbox_base_math_constants gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework gearbox_runtime_kernels_linear)

_gearbox_library(gearbox_runtime_kernels_stablehlo PACKAGE runtime/kernels/stablehlo PRIVATE_C_NAMES
  SOURCES runtime/kernels/stablehlo/combiner.cc runtime/kernels/stablehlo/gather_scatter.cc runtime/kernels/stablehlo/index_map.cc runtime/kernels/stablehlo/windows.cc
  DEPS gearbox_base_extremes gearbox_base_half gearbox_base_short_copy gearbox_runtime_core gearbox_runtime_kernels_arrays gearbox_runtime_kernels_control gearbox_runtime_kernels_framework gearbox_runtime_kernels_movement)

_gearbox_library(gearbox_runtime_kernels_text PACKAGE runtime/kernels/text PRIVATE_C_NAMES
  SOURCES runtime/kernels/text/farm_hash.cc runtime/kernels/text/lsh_projection.cc runtime/kernels/text/skip_gram.cc
  DEPS gearbox_base_unaligned gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework)

_gearbox_library(gearbox_runtime_kernels_vision PACKAGE runtime/kernels/vision PRIVATE_C_NAMES
  SOURCES runtime/kernels/vision/argmax_pooling.cc runtime/kernels/vision/detection_postprocess.cc runtime/kernels/vision/int16_softmax.cc runtime/kernels/vision/non_max_suppression.cc runtime/kernels/vision/normalization.cc runtime/kernels/vision/pool_options.cc runtime/kernels/vision/pooling.cc runtime/kernels/vision/reals.cc runtime/kernels/vision/resize.cc
  DEPS gearbox_base_extremes gearbox_base_half gearbox_base_short_copy gearbox_compute_portable gearbox_runtime_kernels_arrays gearbox_runtime_kernels_framework gearbox_runtime_kernels_linear gearbox_third_party_flatbuffers_headers)

_gearbox_library(gearbox_runtime_kernels_all_kernels PACKAGE runtime/kernels ALWAYSLINK PRIVATE_C_NAMES
  SOURCES runtime/kernels/all_kernels.cc
  DEPS gearbox_runtime_kernels_builtin_ops gearbox_runtime_kernels_linked_kernels absl::no_destructor)

_gearbox_library(gearbox_runtime_kernels_builtin_ops PACKAGE runtime/kernels PRIVATE_C_NAMES
  SOURCES runtime/kernels/register.cc
  DEPS gearbox_runtime gearbox_runtime_c_default_delegate gearbox_runtime_kernels_control gearbox_runtime_kernels_indexing gearbox_runtime_kernels_language gearbox_runtime_kernels_linear gearbox_runtime_kernels_lists gearbox_runtime_kernels_math gearbox_runtime_kernels_movement gearbox_runtime_kernels_recurrent gearbox_runtime_kernels_reduce gearbox_runtime_kernels_signal gearbox_runtime_kernels_stablehlo gearbox_runtime_kernels_text gearbox_runtime_kernels_vision)

_gearbox_library(gearbox_runtime_kernels_linked_kernels PACKAGE runtime/kernels PRIVATE_C_NAMES
  SOURCES runtime/kernels/linked_kernels.cc
  DEPS gearbox_base_fork_safety gearbox_runtime_op_resolver gearbox_runtime_kernels_linear absl::no_destructor)

_gearbox_library(gearbox_runtime_kernels_op_table PACKAGE runtime/kernels PRIVATE_C_NAMES)

_gearbox_library(gearbox_runtime_loader PACKAGE runtime/loader PRIVATE_C_NAMES
  SOURCES runtime/loader/call_graph.cc runtime/loader/composites.cc runtime/loader/external_weights.cc runtime/loader/options_reader.cc runtime/loader/program_loader.cc runtime/loader/tensor_reader.cc
  DEPS gearbox_runtime_loader_model_file gearbox_base_status_macros gearbox_base_unaligned gearbox_runtime_op_resolver gearbox_runtime_c gearbox_runtime_c_views gearbox_runtime_core gearbox_runtime_core_unresolved_op gearbox_runtime_kernels_framework gearbox_schema_model gearbox_third_party_flatbuffers_headers absl::statusor absl::strings absl::span)

_gearbox_library(gearbox_runtime_loader_model_file PACKAGE runtime/loader PRIVATE_C_NAMES
  SOURCES runtime/loader/model_file.cc
  DEPS gearbox_base_status_macros gearbox_schema_model absl::span)

_gearbox_library(gearbox_runtime_writer PACKAGE runtime/writer PRIVATE_C_NAMES
  SOURCES runtime/writer/model_writer.cc runtime/writer/options_writer.cc runtime/writer/tensor_writer.cc
  DEPS gearbox_base_status_macros gearbox_runtime_c gearbox_runtime_c_views gearbox_runtime_loader gearbox_schema_model gearbox_third_party_flatbuffers_headers absl::function_ref absl::statusor absl::strings absl::span)

_gearbox_library(gearbox_runtime_callbacks PACKAGE runtime PRIVATE_C_NAMES
  SOURCES runtime/error_reporter.cc
  DEPS gearbox_base_platform gearbox_runtime_c)

_gearbox_library(gearbox_runtime_model_state PACKAGE runtime PRIVATE_C_NAMES
  SOURCES runtime/model_state.cc runtime/model_state_encoding.cc
  DEPS gearbox_runtime gearbox_base_wire gearbox_runtime_c_views gearbox_runtime_core)

_gearbox_library(gearbox_runtime_op_resolver PACKAGE runtime PRIVATE_C_NAMES
  SOURCES runtime/op_resolver.cc
  DEPS gearbox_runtime_c gearbox_schema_enums)

set(choice_0)
if(GEARBOX_OS STREQUAL "android")
  set(choice_0 -Wl,--export-dynamic-symbol=TF_AcquireFlexDelegate)
endif()
if(GEARBOX_OS STREQUAL "linux")
  set(choice_0 -Wl,--export-dynamic-symbol=TF_AcquireFlexDelegate)
endif()
_gearbox_library(gearbox_runtime PACKAGE runtime PRIVATE_C_NAMES
  SOURCES runtime/flex_search.cc runtime/interpreter.cc runtime/interpreter_builder.cc runtime/interpreter_editing.cc runtime/model.cc runtime/signature_runner.cc runtime/subgraph.cc
  DEPS gearbox_runtime_callbacks gearbox_runtime_op_resolver gearbox_base_c_symbols gearbox_base_held_bytes gearbox_base_mapped_file gearbox_base_os gearbox_base_platform gearbox_base_shared_library gearbox_base_status_macros gearbox_base_system gearbox_runtime_c gearbox_runtime_c_opaque_adapter gearbox_runtime_c_views gearbox_runtime_core gearbox_runtime_loader gearbox_third_party_flatbuffers_headers absl::strings
  LINK_OPTIONS ${choice_0})

_gearbox_library(gearbox_schema_configuration PACKAGE schema
  AFTER gearbox_schema_configuration_headers
  DEPS gearbox_third_party_flatbuffers_headers)

_gearbox_generate(gearbox_schema_configuration_bfbs PACKAGE schema
  INPUTS ${GEARBOX_BIN}/schema/configuration.fbs ${GEARBOX_BIN}/schema/policy.fbs
  OUTPUTS ${GEARBOX_BIN}/schema/policy.bfbs
  AFTER gearbox_schema_configuration_fbs gearbox_schema_policy_fbs
  COMMAND ${GEARBOX_FLATC} --binary --schema --no-warnings -I ${GEARBOX_BIN}/schema/.. --bfbs-filenames ${GEARBOX_BIN}/schema -o ${GEARBOX_BIN}/schema ${GEARBOX_BIN}/schema/policy.fbs)

_gearbox_library(gearbox_schema_configuration_descriptors PACKAGE schema
  AFTER gearbox_schema_configuration_descriptors_header)

_gearbox_generate(gearbox_schema_configuration_descriptors_header PACKAGE schema
  INPUTS ${GEARBOX_BIN}/schema/descriptor_set.pb
  OUTPUTS ${GEARBOX_BIN}/schema/configuration_descriptors.h
  AFTER gearbox_schema_descriptor_set
  COMMAND ${GEARBOX_CODEGEN} bytes kConfigurationDescriptors ${GEARBOX_BIN}/schema/descriptor_set.pb ${GEARBOX_BIN}/schema/configuration_descriptors.h)

_gearbox_library(gearbox_schema_configuration_enums PACKAGE schema
  AFTER gearbox_schema_configuration_enums_header)

_gearbox_generate(gearbox_schema_configuration_enums_header PACKAGE schema
  INPUTS ${GEARBOX_BIN}/schema/policy_enums.bfbs
  OUTPUTS ${GEARBOX_BIN}/schema/configuration_enums.h
  AFTER gearbox_schema_split_bfbs
  COMMAND ${GEARBOX_CODEGEN} bytes kConfigurationEnums ${GEARBOX_BIN}/schema/policy_enums.bfbs ${GEARBOX_BIN}/schema/configuration_enums.h)

_gearbox_generate(gearbox_schema_configuration_fbs PACKAGE schema
  INPUTS schema/configuration.proto
  OUTPUTS ${GEARBOX_BIN}/schema/configuration.fbs
  COMMAND ${GEARBOX_FLATC} --proto --no-warnings -o ${GEARBOX_BIN}/schema -I . schema/configuration.proto
  COMMAND ${GEARBOX_CODEGEN} schema ${GEARBOX_BIN}/schema/configuration.fbs)

_gearbox_generate(gearbox_schema_configuration_headers PACKAGE schema
  INPUTS ${GEARBOX_BIN}/schema/configuration.fbs
  OUTPUTS ${GEARBOX_BIN}/schema/configuration_generated.h
  AFTER gearbox_schema_configuration_fbs
  COMMAND ${GEARBOX_FLATC} --cpp --keep-prefix --no-warnings --gen-object-api --gen-compare -I . -o ${GEARBOX_BIN}/schema ${GEARBOX_BIN}/schema/configuration.fbs
  COMMAND ${GEARBOX_CODEGEN} namespace ${GEARBOX_BIN}/schema/configuration_generated.h)

_gearbox_library(gearbox_schema_configuration_reflection PACKAGE schema
  AFTER gearbox_schema_configuration_reflection_header)

_gearbox_generate(gearbox_schema_configuration_reflection_header PACKAGE schema
  INPUTS ${GEARBOX_BIN}/schema/policy_tables.bfbs
  OUTPUTS ${GEARBOX_BIN}/schema/configuration_reflection.h
  AFTER gearbox_schema_split_bfbs
  COMMAND ${GEARBOX_CODEGEN} bytes kConfigurationReflection ${GEARBOX_BIN}/schema/policy_tables.bfbs ${GEARBOX_BIN}/schema/configuration_reflection.h)

_gearbox_generate(gearbox_schema_descriptor_set PACKAGE schema
  INPUTS schema/configuration.proto schema/policy.proto
  OUTPUTS ${GEARBOX_BIN}/schema/descriptor_set.pb
  COMMAND ${GEARBOX_PROTOC} -I . --include_imports --descriptor_set_out=${GEARBOX_BIN}/schema/descriptor_set.pb schema/policy.proto)

_gearbox_library(gearbox_schema_device_database PACKAGE schema
  AFTER gearbox_schema_device_database_headers
  DEPS gearbox_third_party_flatbuffers_headers)

_gearbox_generate(gearbox_schema_device_database_headers PACKAGE schema
  INPUTS schema/device_database.fbs
  OUTPUTS ${GEARBOX_BIN}/schema/device_database_generated.h
  COMMAND ${GEARBOX_FLATC} --cpp --keep-prefix --no-warnings -I . -o ${GEARBOX_BIN}/schema schema/device_database.fbs
  COMMAND ${GEARBOX_CODEGEN} namespace ${GEARBOX_BIN}/schema/device_database_generated.h)

_gearbox_library(gearbox_schema_enums PACKAGE schema
  AFTER gearbox_schema_enums_headers
  DEPS gearbox_third_party_flatbuffers_headers)

_gearbox_generate(gearbox_schema_enums_headers PACKAGE schema
  INPUTS schema/enums.fbs
  OUTPUTS ${GEARBOX_BIN}/schema/enums_generated.h
  COMMAND ${GEARBOX_FLATC} --cpp --keep-prefix --no-warnings -I . -o ${GEARBOX_BIN}/schema schema/enums.fbs
  COMMAND ${GEARBOX_CODEGEN} namespace ${GEARBOX_BIN}/schema/enums_generated.h)

_gearbox_library(gearbox_schema_litertlm PACKAGE schema
  AFTER gearbox_schema_litertlm_headers
  DEPS gearbox_third_party_flatbuffers_headers)

_gearbox_generate(gearbox_schema_litertlm_headers PACKAGE schema
  INPUTS schema/litertlm.fbs
  OUTPUTS ${GEARBOX_BIN}/schema/litertlm_generated.h
  COMMAND ${GEARBOX_FLATC} --cpp --keep-prefix --no-warnings -I . -o ${GEARBOX_BIN}/schema schema/litertlm.fbs
  COMMAND ${GEARBOX_CODEGEN} namespace ${GEARBOX_BIN}/schema/litertlm_generated.h)

_gearbox_library(gearbox_schema_metadata PACKAGE schema
  AFTER gearbox_schema_metadata_headers
  DEPS gearbox_third_party_flatbuffers_headers)

_gearbox_generate(gearbox_schema_metadata_headers PACKAGE schema
  INPUTS schema/metadata.fbs
  OUTPUTS ${GEARBOX_BIN}/schema/metadata_generated.h
  COMMAND ${GEARBOX_FLATC} --cpp --keep-prefix --no-warnings -I . -o ${GEARBOX_BIN}/schema schema/metadata.fbs
  COMMAND ${GEARBOX_CODEGEN} namespace ${GEARBOX_BIN}/schema/metadata_generated.h)

_gearbox_library(gearbox_schema_model PACKAGE schema
  AFTER gearbox_schema_model_headers
  DEPS gearbox_schema_enums gearbox_third_party_flatbuffers_headers)

_gearbox_generate(gearbox_schema_model_headers PACKAGE schema
  INPUTS schema/model.fbs schema/options.fbs schema/options2.fbs schema/enums.fbs
  OUTPUTS ${GEARBOX_BIN}/schema/model_generated.h ${GEARBOX_BIN}/schema/options_generated.h ${GEARBOX_BIN}/schema/options2_generated.h
  COMMAND ${GEARBOX_FLATC} --cpp --keep-prefix --no-warnings -I . -o ${GEARBOX_BIN}/schema schema/model.fbs schema/options.fbs schema/options2.fbs
  COMMAND ${GEARBOX_CODEGEN} namespace ${GEARBOX_BIN}/schema/model_generated.h ${GEARBOX_BIN}/schema/options_generated.h ${GEARBOX_BIN}/schema/options2_generated.h)

_gearbox_library(gearbox_schema_policy PACKAGE schema
  AFTER gearbox_schema_policy_headers
  DEPS gearbox_schema_configuration gearbox_third_party_flatbuffers_headers)

_gearbox_generate(gearbox_schema_policy_fbs PACKAGE schema
  INPUTS schema/configuration.proto schema/policy.proto
  OUTPUTS ${GEARBOX_BIN}/schema/policy.fbs
  COMMAND ${GEARBOX_FLATC} --proto --no-warnings -o ${GEARBOX_BIN}/schema -I . schema/policy.proto
  COMMAND ${GEARBOX_CODEGEN} schema ${GEARBOX_BIN}/schema/policy.fbs Policy GBXP)

_gearbox_generate(gearbox_schema_policy_headers PACKAGE schema
  INPUTS ${GEARBOX_BIN}/schema/policy.fbs ${GEARBOX_BIN}/schema/configuration.fbs
  OUTPUTS ${GEARBOX_BIN}/schema/policy_generated.h
  AFTER gearbox_schema_policy_fbs gearbox_schema_configuration_fbs
  COMMAND ${GEARBOX_FLATC} --cpp --keep-prefix --no-warnings --gen-object-api --gen-compare -I ${GEARBOX_BIN}/schema/.. -I . -o ${GEARBOX_BIN}/schema ${GEARBOX_BIN}/schema/policy.fbs
  COMMAND ${GEARBOX_CODEGEN} namespace ${GEARBOX_BIN}/schema/policy_generated.h)

_gearbox_generate(gearbox_schema_split_bfbs PACKAGE schema
  INPUTS ${GEARBOX_BIN}/schema/policy.bfbs
  OUTPUTS ${GEARBOX_BIN}/schema/policy_enums.bfbs ${GEARBOX_BIN}/schema/policy_tables.bfbs
  AFTER gearbox_schema_configuration_bfbs
  COMMAND ${GEARBOX_CODEGEN} split ${GEARBOX_BIN}/schema/policy.bfbs ${GEARBOX_BIN}/schema/policy_tables.bfbs ${GEARBOX_BIN}/schema/policy_enums.bfbs)

_gearbox_library(gearbox_schema_state PACKAGE schema
  AFTER gearbox_schema_state_headers
  DEPS gearbox_third_party_flatbuffers_headers)

_gearbox_generate(gearbox_schema_state_headers PACKAGE schema
  INPUTS schema/state.fbs
  OUTPUTS ${GEARBOX_BIN}/schema/state_generated.h
  COMMAND ${GEARBOX_FLATC} --cpp --keep-prefix --no-warnings -I . -o ${GEARBOX_BIN}/schema schema/state.fbs
  COMMAND ${GEARBOX_CODEGEN} namespace ${GEARBOX_BIN}/schema/state_generated.h)

_gearbox_library(gearbox_tools_budget PACKAGE tools/budget PRIVATE_C_NAMES
  SOURCES tools/budget/error_meter.cc tools/budget/margin.cc tools/budget/mix.cc tools/budget/search.cc tools/budget/tuner.cc
  DEPS gearbox_acceleration_execution_interpreter gearbox_acceleration_validation_comparison gearbox_acceleration_validation_validator gearbox_base_status_macros gearbox_base_system absl::function_ref absl::statusor absl::strings)

_gearbox_program(gearbox_tools_codegen PACKAGE tools/codegen PRIVATE_C_NAMES
  FILE codegen
  SOURCES tools/codegen/codegen.cc tools/codegen/reflection.cc
  DEPS gearbox_base_spirv_packing gearbox_third_party_flatbuffers_headers gearbox_zlib)

_gearbox_program(gearbox_tools_op_table PACKAGE tools/op_table PRIVATE_C_NAMES
  FILE op_table
  SOURCES tools/op_table/op_table.cc
  DEPS gearbox_delegates_gpu_lowering gearbox_delegates_xnnpack_back_end gearbox_runtime_c_views gearbox_runtime_kernels_builtin_ops gearbox_runtime_kernels_framework absl::strings
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_report_analysis PACKAGE tools/report PRIVATE_C_NAMES
  SOURCES tools/report/analysis.cc tools/report/series.cc
  DEPS gearbox_tools_report_verdict gearbox_tools_text)

_gearbox_library(gearbox_tools_report_log_reader PACKAGE tools/report PRIVATE_C_NAMES
  SOURCES tools/report/device_summaries.cc tools/report/enrolment.cc tools/report/fleet.cc tools/report/gaps.cc tools/report/log_reader.cc tools/report/model_groups.cc tools/report/record.cc tools/report/software.cc
  DEPS gearbox_tools_report_verdict gearbox_base_console gearbox_base_file gearbox_base_status_macros gearbox_configuration_variables gearbox_configuration_encoding_text gearbox_rapidjson)

_gearbox_library(gearbox_tools_report PACKAGE tools/report PRIVATE_C_NAMES
  SOURCES tools/report/charts.cc tools/report/comparison.cc tools/report/html.cc tools/report/json.cc tools/report/model_sections.cc tools/report/policy_edits.cc tools/report/promotion.cc tools/report/rules.cc tools/report/scope.cc tools/report/series_chart.cc tools/report/text.cc
  DEPS gearbox_tools_report_analysis gearbox_tools_report_log_reader gearbox_tools_report_style gearbox_tools_report_verdict gearbox_acceleration_policy gearbox_base_json gearbox_base_version gearbox_configuration_policy_check gearbox_configuration_variables gearbox_schema_policy gearbox_tools_text
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_report_style PACKAGE tools/report
  AFTER gearbox_tools_report_style_header)

_gearbox_generate(gearbox_tools_report_style_header PACKAGE tools/report
  INPUTS tools/report/report.css
  OUTPUTS ${GEARBOX_BIN}/tools/report/style.h
  COMMAND ${GEARBOX_CODEGEN} bytes kReportStyle tools/report/report.css ${GEARBOX_BIN}/tools/report/style.h)

_gearbox_library(gearbox_tools_report_verdict PACKAGE tools/report PRIVATE_C_NAMES
  SOURCES tools/report/assessment.cc tools/report/contrast.cc tools/report/exceptions.cc tools/report/gpu_families.cc tools/report/harm.cc tools/report/segments.cc tools/report/statistics.cc tools/report/verdict.cc tools/report/wording.cc
  DEPS gearbox_acceleration_experiments_event_schema gearbox_base_math_constants absl::strings absl::str_format absl::time)

_gearbox_library(gearbox_tools_rules_arguments PACKAGE tools/rules PRIVATE_C_NAMES
  DEPS gearbox_base_file gearbox_base_printable gearbox_base_status_macros)

_gearbox_program(gearbox_tools_rules_compile_settings PACKAGE tools/rules PRIVATE_C_NAMES
  FILE compile_settings
  SOURCES tools/rules/compile_settings.cc
  DEPS gearbox_tools_rules_arguments gearbox_base_file gearbox_configuration_delegate_registry gearbox_configuration_policy_check gearbox_configuration_policy_tables gearbox_configuration_settings_json gearbox_configuration_settings_warnings gearbox_configuration_encoding_spelling gearbox_schema_policy
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_program(gearbox_tools_rules_compile_settings_with_protobuf PACKAGE tools/rules PRIVATE_C_NAMES
  FILE compile_settings_with_protobuf
  SOURCES tools/rules/compile_settings.cc
  DEPS gearbox_tools_rules_arguments gearbox_base_file gearbox_configuration_delegate_registry gearbox_configuration_policy_check gearbox_configuration_policy_tables gearbox_configuration_settings_json gearbox_configuration_settings_warnings gearbox_configuration_encoding_spelling gearbox_schema_policy gearbox_configuration_settings_file
  LOCAL_DEFINES GEARBOX_WITH_PROTOBUF
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_program(gearbox_tools_rules_select_kernels PACKAGE tools/rules PRIVATE_C_NAMES
  FILE select_kernels
  SOURCES tools/rules/select_kernels.cc
  DEPS gearbox_tools_rules_arguments gearbox_base_file gearbox_configuration_encoding_spelling gearbox_runtime_bundle_listing gearbox_runtime_kernels_op_table gearbox_runtime_loader_model_file gearbox_schema_model
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_program(gearbox_tools_rules_test_policy PACKAGE tools/rules PRIVATE_C_NAMES
  FILE test_policy
  SOURCES tools/rules/test_policy.cc
  DEPS gearbox_tools_rules_arguments gearbox_acceleration_compatibility gearbox_acceleration_compatibility_json gearbox_acceleration_device gearbox_acceleration_execution_interpreter gearbox_acceleration_policy gearbox_runtime_bundle gearbox_tools_device_file
  OPTIONS -O0 -U_FORTIFY_SOURCE
  LINK_OPTIONS -O0)

_gearbox_library(gearbox_tools_arrays PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/array.cc tools/npy.cc tools/npy_header.cc tools/random_input.cc
  DEPS gearbox_base_half gearbox_base_shape gearbox_base_status_macros gearbox_base_unaligned gearbox_base_utf8 gearbox_runtime_c_views gearbox_runtime_c_views_numbers)

_gearbox_library(gearbox_tools_bench_command PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/bench_command.cc tools/bench_flags.cc tools/input_layers.cc tools/op_profile.cc tools/unused_flags.cc
  DEPS gearbox_tools_bench_comparison gearbox_tools_workload gearbox_base_file gearbox_base_resident_memory)

_gearbox_library(gearbox_tools_bench_comparison PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/bench_comparison.cc
  DEPS gearbox_tools_workload gearbox_base_statistics gearbox_tools_report_verdict
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_command PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/command.cc tools/overwriting.cc
  DEPS gearbox_tools_text gearbox_base_console gearbox_base_file gearbox_base_version gearbox_cli11 absl::status absl::strings
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_device_file PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/device_file.cc
  DEPS gearbox_base_console gearbox_base_file gearbox_base_status_macros gearbox_configuration_delegate_registry gearbox_configuration_variables gearbox_configuration_encoding_json gearbox_configuration_encoding_text)

_gearbox_library(gearbox_tools_experiment_command PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/experiment_command.cc
  DEPS gearbox_tools_command gearbox_tools_text gearbox_acceleration_experiments_events gearbox_configuration_settings_file gearbox_tools_report
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_explain_command PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/devices_command.cc tools/explain_command.cc tools/explanation.cc tools/fleet.cc tools/quarantine_command.cc
  DEPS gearbox_tools_command gearbox_tools_device_file gearbox_tools_text gearbox_tools_workload gearbox_acceleration_launch_context gearbox_acceleration_quarantine gearbox_acceleration_compatibility gearbox_acceleration_compatibility_json gearbox_acceleration_device gearbox_acceleration_execution gearbox_acceleration_policy gearbox_base_json gearbox_configuration_settings_file gearbox_configuration_settings_warnings gearbox_configuration_variables absl::str_format
  OPTIONS -O0 -U_FORTIFY_SOURCE)

set(choice_0 -l:libstdc++.a -static-libgcc -Wl,--as-needed)
if(GEARBOX_OS STREQUAL "android")
  set(choice_0)
endif()
if(GEARBOX_OS STREQUAL "ios")
  set(choice_0)
endif()
if(GEARBOX_OS STREQUAL "macos")
  set(choice_0)
endif()
_gearbox_program(gearbox_tools_gearbox PACKAGE tools PRIVATE_C_NAMES
  FILE gearbox
  DEPS gearbox_tools_main
  LINK_OPTIONS ${choice_0})

_gearbox_library(gearbox_tools_image_decoder PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/image_decoder.cc
  DEPS gearbox_base_status_macros absl::cleanup gearbox_libexif gearbox_libjpeg_jpeg gearbox_libpng)

_gearbox_library(gearbox_tools_images PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/image_input.cc
  DEPS gearbox_tools_arrays gearbox_tools_image_decoder gearbox_base_status_macros gearbox_runtime_c_views gearbox_runtime_c_views_numbers)

_gearbox_library(gearbox_tools_inspect_command PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/file_description.cc tools/inspect_command.cc tools/inspection.cc
  DEPS gearbox_tools_command gearbox_tools_metadata gearbox_tools_model_argument gearbox_tools_text gearbox_acceleration_execution_interpreter gearbox_base_json gearbox_runtime_bundle gearbox_runtime_kernels_builtin_ops
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_main PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/main.cc
  DEPS gearbox_tools_bench_command gearbox_tools_command gearbox_tools_experiment_command gearbox_tools_explain_command gearbox_tools_inspect_command gearbox_tools_run_command gearbox_tools_settings_command gearbox_tools_validation_commands gearbox_acceleration_validation_child gearbox_delegates_cpu gearbox_delegates_external_provider gearbox_delegates_gpu_provider gearbox_delegates_stable_provider gearbox_delegates_testing gearbox_delegates_xnnpack_provider)

_gearbox_library(gearbox_tools_metadata PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/labels.cc tools/metadata.cc
  DEPS gearbox_tools_arrays gearbox_tools_images gearbox_tools_text gearbox_base_file gearbox_configuration_encoding_text gearbox_runtime gearbox_runtime_bundle gearbox_schema_metadata gearbox_schema_model
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_model_argument PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/model_argument.cc
  DEPS gearbox_tools_command gearbox_base_status_macros gearbox_runtime gearbox_runtime_bundle
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_run_command PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/classes.cc tools/run_command.cc
  DEPS gearbox_tools_metadata gearbox_tools_workload
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_settings_command PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/settings_command.cc tools/signing_command.cc tools/update_command.cc
  DEPS gearbox_tools_command gearbox_tools_text gearbox_tools_update_flags gearbox_acceleration_service gearbox_acceleration_experiments_events gearbox_base_status_macros gearbox_configuration_delegate_registry gearbox_configuration_policy_check gearbox_configuration_policy_tables gearbox_configuration_settings_file gearbox_configuration_settings_warnings gearbox_configuration_encoding_text gearbox_configuration_signing_signer gearbox_schema_policy
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_text PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/text.cc
  DEPS gearbox_base_console gearbox_base_printable absl::strings)

_gearbox_library(gearbox_tools_update_flags PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/update_flags.cc
  DEPS gearbox_tools_command gearbox_acceleration_service gearbox_base_file gearbox_base_status_macros gearbox_configuration_encoding_text gearbox_configuration_signing_signature
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_validation_commands PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/bisection.cc tools/diagnose_command.cc tools/tune_command.cc tools/tuning.cc
  DEPS gearbox_tools_workload gearbox_acceleration_execution gearbox_acceleration_validation_validator gearbox_schema_policy gearbox_tools_budget
  OPTIONS -O0 -U_FORTIFY_SOURCE)

_gearbox_library(gearbox_tools_workload PACKAGE tools PRIVATE_C_NAMES
  SOURCES tools/input_sources.cc tools/inputs.cc tools/model_outline.cc tools/provider_flags.cc tools/record_report.cc tools/workload.cc
  DEPS gearbox_tools_arrays gearbox_tools_command gearbox_tools_images gearbox_tools_metadata gearbox_tools_model_argument gearbox_tools_text gearbox_tools_update_flags gearbox_acceleration_record_json gearbox_acceleration_runner gearbox_acceleration_execution_interpreter gearbox_acceleration_policy gearbox_acceleration_validation_comparison gearbox_base_file gearbox_base_json gearbox_configuration_delegate_provider gearbox_configuration_settings_file gearbox_runtime_bundle gearbox_runtime_kernels_builtin_ops absl::no_destructor absl::str_format
  OPTIONS -O0 -U_FORTIFY_SOURCE)
