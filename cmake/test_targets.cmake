# Generated from the BUILD files by './dev format'. Do not edit.

_gearbox_program(gearbox_benchmarks_bandwidth PACKAGE benchmarks
  FILE bandwidth
  SOURCES benchmarks/bandwidth.cc
  DEPS gearbox_base_pages)

_gearbox_program(gearbox_benchmarks_experiment_simulations PACKAGE benchmarks
  FILE experiment_simulations
  SOURCES benchmarks/experiment_simulations.cc benchmarks/simulated_fleet.cc
  DEPS gearbox_tools_report_verdict)

_gearbox_program(gearbox_benchmarks_frame_loop PACKAGE benchmarks
  FILE frame_loop
  SOURCES benchmarks/frame_loop.cc
  DEPS gearbox_benchmarks_interleaving gearbox_benchmarks_measuring gearbox_tests_acceleration_runner_support gearbox_tests_support)

_gearbox_library(gearbox_benchmarks_interleaving PACKAGE benchmarks
  DEPS gearbox_base_statistics)

_gearbox_program(gearbox_benchmarks_isolation_overhead PACKAGE benchmarks
  FILE isolation_overhead
  SOURCES benchmarks/isolation_overhead.cc
  DEPS gearbox_acceleration_isolation gearbox_acceleration_validation_child gearbox_base_statistics gearbox_tests_acceleration_runner_support)

_gearbox_program(gearbox_benchmarks_language_worker PACKAGE benchmarks
  FILE language_worker
  SOURCES benchmarks/language_worker.cc
  DEPS gearbox_benchmarks_measuring gearbox_acceleration_runner gearbox_acceleration_validation_child gearbox_base_status_macros gearbox_delegates_xnnpack absl::strings)

_gearbox_program(gearbox_benchmarks_large_graphs PACKAGE benchmarks
  FILE large_graphs
  SOURCES benchmarks/large_graphs.cc
  DEPS gearbox_base_statistics gearbox_delegates_xnnpack gearbox_runtime_kernels_builtin_ops gearbox_tests_support)

_gearbox_program(gearbox_benchmarks_libcount_blocks.so PACKAGE benchmarks
  FILE libcount_blocks.so SHARED
  SOURCES benchmarks/estimate/count_blocks.c)

if(GEARBOX_CPU STREQUAL "x86_64" AND GEARBOX_OS STREQUAL "linux")
_gearbox_program(gearbox_benchmarks_libhide_avx512.so PACKAGE benchmarks
  FILE libhide_avx512.so SHARED
  SOURCES benchmarks/hide_avx512.c)
endif()

_gearbox_library(gearbox_benchmarks_measuring PACKAGE benchmarks
  DEPS gearbox_base_file gearbox_base_statistics gearbox_base_status_macros absl::function_ref)

_gearbox_program(gearbox_benchmarks_peak PACKAGE benchmarks
  FILE peak
  SOURCES benchmarks/peak.cc
  DEPS gearbox_cpuinfo gearbox_highway_hwy)

_gearbox_program(gearbox_benchmarks_runner_overhead PACKAGE benchmarks
  FILE runner_overhead
  SOURCES benchmarks/runner_overhead.cc
  DEPS gearbox_benchmarks_interleaving gearbox_base_fingerprint gearbox_bindings_litert_api_c_api gearbox_runtime_kernels_builtin_ops gearbox_tests_acceleration_runner_support)

_gearbox_program(gearbox_benchmarks_worker PACKAGE benchmarks
  FILE worker
  SOURCES benchmarks/worker.cc
  DEPS gearbox_benchmarks_measuring gearbox_acceleration_runner gearbox_acceleration_validation_child gearbox_base_file gearbox_base_status_macros gearbox_bindings_c gearbox_configuration_settings_file gearbox_delegates_cpu gearbox_delegates_gpu gearbox_delegates_xnnpack gearbox_runtime gearbox_runtime_kernels_builtin_ops)

_gearbox_library(gearbox_examples_c_api_classify PACKAGE examples/c_api
  SOURCES examples/c_api/classify.c
  DEPS gearbox_bindings_c)

_gearbox_program(gearbox_examples_language_model_generate PACKAGE examples/language_model
  FILE generate
  SOURCES examples/language_model/language_model.cc examples/language_model/main.cc examples/language_model/tokenizer.cc
  DEPS gearbox_acceleration_runner gearbox_acceleration_validation_child gearbox_configuration_settings_json gearbox_delegates_testing gearbox_delegates_xnnpack gearbox_cli11 absl::statusor absl::strings absl::span gearbox_rapidjson
  OPTIONS -fno-sanitize=pointer-overflow)

_gearbox_generate(gearbox_examples_pipeline_models PACKAGE examples/pipeline
  INPUTS examples/pipeline/detector.json examples/pipeline/landmarks.json schema/model.fbs schema/enums.fbs schema/options.fbs schema/options2.fbs
  OUTPUTS ${GEARBOX_BIN}/examples/pipeline/detector.tflite ${GEARBOX_BIN}/examples/pipeline/landmarks.tflite
  COMMAND ${GEARBOX_FLATC} --binary --no-warnings -I . -o ${GEARBOX_BIN}/examples/pipeline schema/model.fbs examples/pipeline/detector.json examples/pipeline/landmarks.json)

_gearbox_program(gearbox_examples_pipeline PACKAGE examples/pipeline
  FILE pipeline
  SOURCES examples/pipeline/main.cc
  DEPS gearbox_acceleration_runner gearbox_acceleration_validation_child gearbox_configuration_settings_json gearbox_delegates_cpu gearbox_delegates_testing)

_gearbox_test(gearbox_examples_pipeline PACKAGE examples/pipeline
  DATA examples/pipeline/policy.json
  AFTER gearbox_examples_pipeline_models
  ENV GEARBOX_STATE_DIR=off)

set(choice_0)
if(GEARBOX_OS STREQUAL "macos")
  set(choice_0 -Wl,-undefined,dynamic_lookup)
endif()
_gearbox_program(gearbox_examples_stable_delegate_libsample_delegate.so PACKAGE examples/stable_delegate
  FILE libsample_delegate.so SHARED
  SOURCES examples/stable_delegate/sample_delegate.c
  DEPS gearbox_runtime_c_opaque_headers
  LINK_OPTIONS ${choice_0})

_gearbox_program(gearbox_tests_acceleration_policy_policy_test PACKAGE tests/acceleration/policy
  FILE policy_test
  SOURCES tests/acceleration/policy/decision_test.cc tests/acceleration/policy/device_test.cc
  DEPS gearbox_acceleration_compatibility_json gearbox_acceleration_device gearbox_acceleration_policy gearbox_base_file gearbox_configuration_settings_json gearbox_schema_device_database gearbox_schema_policy gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_acceleration_policy_policy_test PACKAGE tests/acceleration/policy)

_gearbox_program(gearbox_tests_acceleration_updates_updates_test PACKAGE tests/acceleration/updates
  FILE updates_test
  SOURCES tests/acceleration/updates/confinement_test.cc tests/acceleration/updates/kill_test.cc tests/acceleration/updates/revision_test.cc tests/acceleration/updates/rollback_test.cc tests/acceleration/updates/signing_test.cc tests/acceleration/serving_main.cc
  DEPS gearbox_acceleration_service gearbox_acceleration_experiments_events gearbox_acceleration_validation_child gearbox_base_file gearbox_base_fingerprint gearbox_base_stored_file gearbox_configuration_policy_check gearbox_configuration_signing_signer gearbox_schema_policy gearbox_tests_acceleration_runner_support gearbox_com_google_googletest_gtest)

_gearbox_test(gearbox_tests_acceleration_updates_updates_test PACKAGE tests/acceleration/updates
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_library(gearbox_tests_acceleration_validation_app_ops PACKAGE tests/acceleration/validation
  SOURCES tests/acceleration/validation/app_ops.cc
  DEPS gearbox_runtime)

_gearbox_program(gearbox_tests_acceleration_validation_child PACKAGE tests/acceleration/validation
  FILE child
  SOURCES acceleration/validation/child_main.cc
  DEPS gearbox_tests_acceleration_validation_app_ops gearbox_delegates_testing gearbox_delegates_xnnpack gearbox_gearbox
  LOCAL_DEFINES GEARBOX_ADD_OPS=AddAppOps
  LINK_OPTIONS -Wl,-rpath,$ORIGIN)

_gearbox_program(gearbox_tests_acceleration_validation_child_without_kernels PACKAGE tests/acceleration/validation
  FILE child_without_kernels
  SOURCES acceleration/validation/child_main.cc
  DEPS gearbox_delegates_xnnpack gearbox_service
  LINK_OPTIONS -Wl,-rpath,$ORIGIN)

_gearbox_program(gearbox_tests_acceleration_validation_libunruly.so PACKAGE tests/acceleration/validation
  FILE libunruly.so SHARED
  SOURCES tests/acceleration/validation/unruly_delegate.c
  DEPS gearbox_runtime_c)

_gearbox_program(gearbox_tests_acceleration_validation_validation_test PACKAGE tests/acceleration/validation
  FILE validation_test
  SOURCES tests/acceleration/validation/cache_test.cc tests/acceleration/validation/validation_test.cc
  DEPS gearbox_tests_acceleration_validation_app_ops gearbox_acceleration_validation_child gearbox_acceleration_validation_mini_benchmark gearbox_acceleration_validation_validator gearbox_base_file gearbox_tests_acceleration_runner_support gearbox_com_google_googletest_gtest)

_gearbox_test(gearbox_tests_acceleration_validation_validation_test PACKAGE tests/acceleration/validation
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  AFTER gearbox_tests_acceleration_validation_child gearbox_tests_acceleration_validation_child_without_kernels)

_gearbox_program(gearbox_tests_acceleration_carry_over_test PACKAGE tests/acceleration
  FILE carry_over_test
  SOURCES tests/acceleration/carry_over_test.cc
  DEPS gearbox_tests_acceleration_runner_support gearbox_acceleration_validation_child gearbox_base_pages gearbox_com_google_googletest_gtest)

_gearbox_test(gearbox_tests_acceleration_carry_over_test PACKAGE tests/acceleration
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_acceleration_crash_evidence_test PACKAGE tests/acceleration
  FILE crash_evidence_test
  SOURCES tests/acceleration/crash_evidence_test.cc tests/acceleration/serving_main.cc
  DEPS gearbox_tests_acceleration_runner_support gearbox_acceleration_experiments_events gearbox_acceleration_validation_child gearbox_com_google_googletest_gtest)

_gearbox_test(gearbox_tests_acceleration_crash_evidence_test PACKAGE tests/acceleration
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  ENV MESA_SHADER_CACHE_DISABLE=true)

_gearbox_program(gearbox_tests_acceleration_damaged_child_test PACKAGE tests/acceleration
  FILE damaged_child_test
  SOURCES tests/acceleration/damaged_child_test.cc
  DEPS gearbox_tests_acceleration_runner_support gearbox_acceleration_validation_child gearbox_com_google_googletest_gtest)

_gearbox_test(gearbox_tests_acceleration_damaged_child_test PACKAGE tests/acceleration
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_acceleration_fork_test PACKAGE tests/acceleration
  FILE fork_test
  SOURCES tests/acceleration/fork_test.cc tests/acceleration/serving_main.cc
  DEPS gearbox_tests_acceleration_runner_support gearbox_acceleration_experiments_events gearbox_acceleration_validation_child gearbox_com_google_googletest_gtest)

_gearbox_test(gearbox_tests_acceleration_fork_test PACKAGE tests/acceleration
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  ENV MESA_SHADER_CACHE_DISABLE=true)

_gearbox_program(gearbox_tests_acceleration_frame_loop_test PACKAGE tests/acceleration
  FILE frame_loop_test
  SOURCES tests/acceleration/buffers_test.cc tests/acceleration/changing_conditions_test.cc tests/acceleration/frame_loop_test.cc tests/acceleration/service_test.cc
  DEPS gearbox_tests_acceleration_runner_support gearbox_acceleration_device gearbox_base_file gearbox_base_pages gearbox_base_shared_library gearbox_configuration_variables gearbox_delegates_cpu gearbox_com_google_googletest_gtest_main
  LINK_OPTIONS -rdynamic)

_gearbox_test(gearbox_tests_acceleration_frame_loop_test PACKAGE tests/acceleration
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_acceleration_isolation_test PACKAGE tests/acceleration
  FILE isolation_test
  SOURCES tests/acceleration/isolation_test.cc tests/acceleration/serving_main.cc tests/acceleration/isolated_state_test.cc
  DEPS gearbox_tests_acceleration_runner_support gearbox_acceleration_experiments_events gearbox_acceleration_validation_child gearbox_com_google_googletest_gtest)

_gearbox_test(gearbox_tests_acceleration_isolation_test PACKAGE tests/acceleration
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  ENV MESA_SHADER_CACHE_DISABLE=true)

_gearbox_program(gearbox_tests_acceleration_kill_test PACKAGE tests/acceleration
  FILE kill_test
  SOURCES tests/acceleration/kill_test.cc
  DEPS gearbox_tests_acceleration_runner_support gearbox_acceleration_experiments_events gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_acceleration_kill_test PACKAGE tests/acceleration
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_acceleration_protection_test PACKAGE tests/acceleration
  FILE protection_test
  SOURCES tests/acceleration/protection_test.cc tests/acceleration/serving_main.cc
  DEPS gearbox_tests_acceleration_runner_support gearbox_acceleration_experiments_events gearbox_acceleration_validation_child gearbox_com_google_googletest_gtest)

_gearbox_test(gearbox_tests_acceleration_protection_test PACKAGE tests/acceleration
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  ENV MESA_SHADER_CACHE_DISABLE=true)

_gearbox_library(gearbox_tests_acceleration_runner_support PACKAGE tests/acceleration
  SOURCES tests/acceleration/runner_support.cc
  DEPS gearbox_acceleration_runner gearbox_configuration_settings_json gearbox_delegates_testing gearbox_delegates_xnnpack gearbox_tests_support absl::strings)

_gearbox_program(gearbox_tests_acceleration_runner_test PACKAGE tests/acceleration
  FILE runner_test
  SOURCES tests/acceleration/fallback_test.cc tests/acceleration/runner_test.cc
  DEPS gearbox_tests_acceleration_runner_support gearbox_base_file gearbox_base_fingerprint gearbox_schema_policy gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_acceleration_runner_test PACKAGE tests/acceleration
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_bindings_c_api_check PACKAGE tests/bindings
  FILE c_api_check
  SOURCES tests/bindings/c_api_check.c
  DEPS gearbox_bindings_c gearbox_delegates_testing gearbox_delegates_xnnpack gearbox_runtime_c
  OPTIONS -std=c99 -pedantic)

_gearbox_program(gearbox_tests_compute_gearbox_on_target PACKAGE tests/compute
  FILE gearbox_on_target
  SOURCES tests/compute/with_target.cc
  DEPS gearbox_tools_main gearbox_cpuinfo gearbox_highway_hwy)

_gearbox_program(gearbox_tests_compute_portable_test PACKAGE tests/compute
  FILE portable_test
  SOURCES tests/compute/portable_test.cc
  DEPS gearbox_compute_portable gearbox_com_google_googletest_gtest_main gearbox_highway_hwy)

_gearbox_test(gearbox_tests_compute_portable_test PACKAGE tests/compute)

_gearbox_program(gearbox_tests_configuration_configuration_test PACKAGE tests/configuration
  FILE configuration_test
  SOURCES tests/configuration/delegate_registry_test.cc tests/configuration/schema_test.cc tests/configuration/settings_test.cc
  DEPS gearbox_base_file gearbox_configuration_delegate_registry gearbox_configuration_settings gearbox_configuration_settings_file gearbox_configuration_encoding_flatbuffer gearbox_configuration_encoding_json gearbox_configuration_encoding_protobuf gearbox_schema_configuration gearbox_schema_configuration_descriptors gearbox_schema_configuration_enums gearbox_schema_configuration_reflection absl::strings gearbox_com_google_googletest_gtest_main gearbox_com_google_protobuf_protobuf)

_gearbox_test(gearbox_tests_configuration_configuration_test PACKAGE tests/configuration
  DATA tests/configuration/schema_layout.txt)

_gearbox_program(gearbox_tests_delegates_cpu_planner_test PACKAGE tests/delegates
  FILE cpu_planner_test
  SOURCES tests/delegates/cpu_planner_test.cc
  DEPS gearbox_tests_delegates_live_model gearbox_delegates_cpu gearbox_delegates_cpu_engine gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_delegates_cpu_planner_test PACKAGE tests/delegates
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_delegates_gpu_test PACKAGE tests/delegates
  FILE gpu_test
  SOURCES tests/delegates/gpu_test.cc
  DEPS gearbox_tests_delegates_on_gpu gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_delegates_gpu_test PACKAGE tests/delegates
  DATA tests/support/opencl_leaks.txt schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  AFTER gearbox_tests_delegates_libtest_opencl.so
  ENV LSAN_OPTIONS=suppressions=tests/support/opencl_leaks.txt)

_gearbox_program(gearbox_tests_delegates_libtest_opencl.so PACKAGE tests/delegates
  FILE libtest_opencl.so SHARED
  SOURCES tests/delegates/test_opencl.cc
  DEPS gearbox_opencl_headers
  LINK_OPTIONS -ldl)

_gearbox_program(gearbox_tests_delegates_libtest_vulkan.so PACKAGE tests/delegates
  FILE libtest_vulkan.so SHARED
  SOURCES tests/delegates/test_vulkan.cc
  DEPS gearbox_delegates_gpu_vulkan_functions gearbox_vulkan_headers
  LINK_OPTIONS -ldl)

_gearbox_program(gearbox_tests_delegates_life_cycle_test PACKAGE tests/delegates
  FILE life_cycle_test
  SOURCES tests/delegates/life_cycle_test.cc
  DEPS gearbox_tests_delegates_live_model gearbox_base_shared_library gearbox_delegates_cpu gearbox_delegates_gpu gearbox_delegates_xnnpack gearbox_runtime_kernels_builtin_ops gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_delegates_life_cycle_test PACKAGE tests/delegates
  DATA tests/support/opencl_leaks.txt schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  AFTER gearbox_tests_delegates_libtest_opencl.so
  ENV LSAN_OPTIONS=suppressions=tests/support/opencl_leaks.txt TSAN_OPTIONS=die_after_fork=0)

_gearbox_library(gearbox_tests_delegates_live_model PACKAGE tests/delegates
  DEPS gearbox_base_sanitiser gearbox_configuration_delegate_registry gearbox_configuration_settings_json gearbox_tests_support absl::function_ref gearbox_com_google_googletest_gtest)

_gearbox_library(gearbox_tests_delegates_on_gpu PACKAGE tests/delegates
  DEPS gearbox_base_file gearbox_base_shared_library gearbox_configuration_delegate_registry gearbox_configuration_settings_json gearbox_delegates_gpu gearbox_runtime_kernels_builtin_ops gearbox_tests_support gearbox_com_google_googletest_gtest)

_gearbox_program(gearbox_tests_delegates_overwrite_test PACKAGE tests/delegates
  FILE overwrite_test
  SOURCES tests/delegates/overwrite_test.cc
  DEPS gearbox_tests_delegates_live_model gearbox_acceleration_runner gearbox_base_fingerprint gearbox_delegates_xnnpack gearbox_runtime_kernels_builtin_ops gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_delegates_overwrite_test PACKAGE tests/delegates
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  ENV TSAN_OPTIONS=die_after_fork=0)

_gearbox_program(gearbox_tests_delegates_real_pthreadpool_test PACKAGE tests/delegates
  FILE real_pthreadpool_test
  SOURCES tests/delegates/real_pthreadpool_test.cc
  DEPS gearbox_tests_delegates_live_model gearbox_xnnpack_plugin gearbox_com_google_googletest_gtest_main gearbox_pthreadpool)

_gearbox_test(gearbox_tests_delegates_real_pthreadpool_test PACKAGE tests/delegates
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_delegates_schedule_test PACKAGE tests/delegates
  FILE schedule_test
  SOURCES tests/delegates/schedule_test.cc
  DEPS gearbox_delegates_cpu_engine gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_delegates_schedule_test PACKAGE tests/delegates)

_gearbox_program(gearbox_tests_delegates_thread_pool_test PACKAGE tests/delegates
  FILE thread_pool_test
  SOURCES tests/delegates/thread_pool_test.cc
  DEPS gearbox_XNNPACK gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_delegates_thread_pool_test PACKAGE tests/delegates)

_gearbox_program(gearbox_tests_delegates_vulkan_test PACKAGE tests/delegates
  FILE vulkan_test
  SOURCES tests/delegates/gpu_buffers_test.cc tests/delegates/vulkan_test.cc
  DEPS gearbox_tests_delegates_on_gpu gearbox_opencl_headers gearbox_vulkan_headers)

_gearbox_test(gearbox_tests_delegates_vulkan_test PACKAGE tests/delegates
  DATA tests/support/opencl_leaks.txt schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  AFTER gearbox_tests_delegates_libtest_opencl.so gearbox_tests_delegates_libtest_vulkan.so
  ENV LSAN_OPTIONS=suppressions=tests/support/opencl_leaks.txt)

_gearbox_program(gearbox_tests_delegates_weight_cache_test PACKAGE tests/delegates
  FILE weight_cache_test
  SOURCES tests/delegates/weight_cache_test.cc
  DEPS gearbox_tests_delegates_live_model gearbox_base_file gearbox_configuration_delegate_registry gearbox_configuration_settings_json gearbox_delegates_graph_cache gearbox_delegates_xnnpack gearbox_tests_support gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_delegates_weight_cache_test PACKAGE tests/delegates
  DATA tests/delegates/weights_version_1.bin schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_delegates_xnnpack_test PACKAGE tests/delegates
  FILE xnnpack_test
  SOURCES tests/delegates/xnnpack_test.cc
  DEPS gearbox_configuration_delegate_registry gearbox_configuration_settings_json gearbox_delegates_xnnpack gearbox_runtime_kernels_builtin_ops gearbox_tests_support gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_delegates_xnnpack_test PACKAGE tests/delegates
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_test(gearbox_tests_docs_op_table_test PACKAGE tests/docs
  SCRIPT tests/docs/op_table_test.sh
  DATA docs/ops.md
  AFTER gearbox_tools_op_table)

_gearbox_program(gearbox_tests_experiments_events_test PACKAGE tests/experiments
  FILE events_test
  SOURCES tests/experiments/events_test.cc
  DEPS gearbox_acceleration_experiments_events gearbox_acceleration_experiments_storage gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_experiments_events_test PACKAGE tests/experiments)

_gearbox_program(gearbox_tests_experiments_probe PACKAGE tests/experiments
  FILE probe
  SOURCES tests/experiments/probe.cc
  DEPS gearbox_acceleration_experiments_bucketing gearbox_tools_report_verdict)

_gearbox_program(gearbox_tests_experiments_runner_test PACKAGE tests/experiments
  FILE runner_test
  SOURCES tests/experiments/runner_test.cc
  DEPS gearbox_acceleration_experiments_events gearbox_tests_acceleration_runner_support gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_experiments_runner_test PACKAGE tests/experiments
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_fuzz_bundle_sweep PACKAGE tests/fuzz
  FILE bundle_sweep
  SOURCES tests/fuzz/sweep.cc
  DEPS gearbox_tests_fuzz_bundle_target gearbox_base_file)

_gearbox_library(gearbox_tests_fuzz_bundle_target PACKAGE tests/fuzz ALWAYSLINK
  SOURCES tests/fuzz/bundle_fuzzer.cc
  DEPS gearbox_runtime_bundle gearbox_tools_metadata)

_gearbox_library(gearbox_tests_fuzz_model_target PACKAGE tests/fuzz ALWAYSLINK
  SOURCES tests/fuzz/model_fuzzer.cc
  DEPS gearbox_delegates_xnnpack gearbox_runtime gearbox_runtime_c_views gearbox_runtime_kernels_builtin_ops)

_gearbox_library(gearbox_tests_fuzz_settings_target PACKAGE tests/fuzz ALWAYSLINK
  SOURCES tests/fuzz/settings_fuzzer.cc
  DEPS gearbox_acceleration_compatibility gearbox_acceleration_compatibility_json gearbox_acceleration_policy gearbox_acceleration_updates gearbox_configuration_settings_file gearbox_configuration_settings_warnings gearbox_configuration_signing_signature gearbox_schema_policy gearbox_tools_device_file)

_gearbox_library(gearbox_tests_install_app PACKAGE tests/install
  SOURCES tests/install/app.cc
  DEPS gearbox_acceleration_runner gearbox_acceleration_validation_child gearbox_configuration_delegate_registry gearbox_configuration_settings_json gearbox_delegates_xnnpack gearbox_runtime gearbox_runtime_kernels_builtin_ops gearbox_schema_configuration)

_gearbox_library(gearbox_tests_install_litert_app PACKAGE tests/install
  SOURCES tests/install/litert_app.cc
  DEPS gearbox_litert)

_gearbox_program(gearbox_tests_interop_beside_litert_gearbox_first PACKAGE tests/interop/beside_litert
  FILE gearbox_first
  SOURCES tests/interop/beside_litert/app.cc tests/interop/beside_litert/real_litert.cc
  DEPS gearbox_gearbox gearbox_stable_plugin gearbox_xnnpack_plugin gearbox_tests_interop_beside_litert_static_stand_in
  LINK_OPTIONS -ldl)

_gearbox_program(gearbox_tests_interop_beside_litert_libstand_in.so PACKAGE tests/interop/beside_litert
  FILE libstand_in.so SHARED
  SOURCES tests/interop/beside_litert/stand_in_caller.cc tests/interop/beside_litert/stand_in_runtime.cc)

_gearbox_program(gearbox_tests_interop_beside_litert_litert_first PACKAGE tests/interop/beside_litert
  FILE litert_first
  SOURCES tests/interop/beside_litert/app.cc tests/interop/beside_litert/real_litert.cc
  DEPS gearbox_tests_interop_beside_litert_static_stand_in gearbox_gearbox gearbox_stable_plugin gearbox_xnnpack_plugin
  LINK_OPTIONS -ldl)

_gearbox_program(gearbox_tests_interop_beside_litert_litert_shared PACKAGE tests/interop/beside_litert
  FILE litert_shared
  SOURCES tests/interop/beside_litert/app.cc tests/interop/beside_litert/real_litert.cc
  DEPS gearbox_gearbox gearbox_stable_plugin gearbox_xnnpack_plugin gearbox_tests_interop_beside_litert_shared_stand_in
  LINK_OPTIONS -ldl)

_gearbox_library(gearbox_tests_interop_beside_litert_shared_stand_in PACKAGE tests/interop/beside_litert
  PRIVATE_DEPS gearbox_tests_interop_beside_litert_libstand_in.so)

_gearbox_library(gearbox_tests_interop_beside_litert_static_stand_in PACKAGE tests/interop/beside_litert ALWAYSLINK
  SOURCES tests/interop/beside_litert/stand_in_caller.cc tests/interop/beside_litert/stand_in_runtime.cc)

_gearbox_program(gearbox_tests_interop_interop_test PACKAGE tests/interop
  FILE interop_test
  SOURCES tests/interop/interop_test.cc
  DEPS gearbox_configuration_delegate_registry gearbox_configuration_settings_json gearbox_delegates_stable gearbox_runtime_kernels_builtin_ops gearbox_tests_support gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_interop_interop_test PACKAGE tests/interop
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_interop_log_test PACKAGE tests/interop
  FILE log_test
  SOURCES tests/interop/log_test.cc
  DEPS gearbox_runtime gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_interop_log_test PACKAGE tests/interop)

_gearbox_program(gearbox_tests_litert_api_c_api_test PACKAGE tests/litert_api
  FILE c_api_test
  SOURCES tests/litert_api/c_api_delegates_test.cc tests/litert_api/c_api_test.cc
  DEPS gearbox_fault_plugin gearbox_litert_c_api gearbox_base_file gearbox_base_system gearbox_tests_support gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_litert_api_c_api_test PACKAGE tests/litert_api
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  ENV GEARBOX_STATE_DIR=off)

_gearbox_program(gearbox_tests_litert_api_include_root_test PACKAGE tests/litert_api
  FILE include_root_test
  SOURCES tests/litert_api/include_root_test.cc
  DEPS gearbox_litert gearbox_tests_support gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_litert_api_include_root_test PACKAGE tests/litert_api
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_mobile_android_test PACKAGE tests/mobile
  FILE android_test
  SOURCES tests/mobile/android_test.cc
  DEPS gearbox_tests_mobile_fake_android gearbox_acceleration_device gearbox_base_file gearbox_base_process gearbox_delegates_external gearbox_delegates_gpu gearbox_tests_acceleration_runner_support gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_mobile_android_test PACKAGE tests/mobile
  DATA bindings/java/AndroidManifest.xml schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs
  AFTER gearbox_tests_mobile_libvalidation_child.so gearbox_tests_mobile_libvendor_delegate.so gearbox_tests_mobile_libvendor_driver.so)

_gearbox_program(gearbox_tests_mobile_build_id_test PACKAGE tests/mobile
  FILE build_id_test
  SOURCES tests/mobile/build_id_test.cc
  DEPS gearbox_base_build_id gearbox_base_file gearbox_base_shared_library gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_mobile_build_id_test PACKAGE tests/mobile
  AFTER gearbox_tests_mobile_libno_build_id_1.so gearbox_tests_mobile_libno_build_id_2.so)

_gearbox_library(gearbox_tests_mobile_fake_android PACKAGE tests/mobile ALWAYSLINK
  SOURCES tests/mobile/fake_android.cc
  DEPS gearbox_base_android_sources
  INCLUDES tests/mobile/include
  LINK_OPTIONS -Wl,-z,max-page-size=16384 -Wl,-z,common-page-size=16384 -Wl,--build-id=sha1 -Wl,--no-rosegment)

_gearbox_program(gearbox_tests_mobile_libno_build_id_1.so PACKAGE tests/mobile
  FILE libno_build_id_1.so SHARED
  SOURCES tests/mobile/no_build_id.c
  LOCAL_DEFINES BUILD=1
  LINK_OPTIONS -Wl,--build-id=none)

_gearbox_program(gearbox_tests_mobile_libno_build_id_2.so PACKAGE tests/mobile
  FILE libno_build_id_2.so SHARED
  SOURCES tests/mobile/no_build_id.c
  LOCAL_DEFINES BUILD=2
  LINK_OPTIONS -Wl,--build-id=none)

_gearbox_program(gearbox_tests_mobile_libunder_qemu.so PACKAGE tests/mobile
  FILE libunder_qemu.so SHARED
  SOURCES tests/mobile/large_pages.c tests/mobile/under_qemu.c)

_gearbox_program(gearbox_tests_mobile_libvalidation_child.so PACKAGE tests/mobile
  FILE libvalidation_child.so
  SOURCES acceleration/validation/child_main.cc
  DEPS gearbox_tests_mobile_fake_android gearbox_delegates_external gearbox_delegates_gpu gearbox_delegates_stable gearbox_delegates_testing gearbox_delegates_xnnpack gearbox_gearbox
  LINK_OPTIONS -Wl,-rpath,$ORIGIN)

_gearbox_program(gearbox_tests_mobile_libvendor_delegate.so PACKAGE tests/mobile
  FILE libvendor_delegate.so SHARED
  SOURCES tests/mobile/vendor_delegate.c
  AFTER gearbox_tests_mobile_libvendor_driver.so
  LINK_OPTIONS "$<TARGET_FILE:gearbox_tests_mobile_libvendor_driver.so>")

_gearbox_program(gearbox_tests_mobile_libvendor_driver.so PACKAGE tests/mobile
  FILE libvendor_driver.so SHARED
  SOURCES tests/mobile/vendor_driver.c
  LINK_OPTIONS -Wl,-soname,libdriver.so)

_gearbox_program(gearbox_tests_random_graphs_list_rewritten PACKAGE tests/random_graphs
  FILE list_rewritten
  SOURCES tests/random_graphs/list_rewritten.cc
  DEPS gearbox_base_status_macros gearbox_delegates_graph gearbox_runtime gearbox_runtime_c_views gearbox_runtime_kernels_builtin_ops)

_gearbox_program(gearbox_tests_random_graphs_resize_check PACKAGE tests/random_graphs
  FILE resize_check
  SOURCES tests/random_graphs/resize_check.cc
  DEPS gearbox_delegates_xnnpack gearbox_runtime gearbox_runtime_c_views gearbox_runtime_kernels_builtin_ops)

_gearbox_program(gearbox_tests_runtime_c_abi_test PACKAGE tests/runtime
  FILE c_abi_test
  SOURCES tests/runtime/c_abi_test.c
  DEPS gearbox_runtime_c)

_gearbox_test(gearbox_tests_runtime_c_abi_test PACKAGE tests/runtime)

_gearbox_program(gearbox_tests_runtime_runtime_test PACKAGE tests/runtime
  FILE runtime_test
  SOURCES tests/runtime/bundle_test.cc tests/runtime/delegation_property_test.cc tests/runtime/delegation_test.cc tests/runtime/interpreter_test.cc tests/runtime/model_test.cc
  DEPS gearbox_configuration_delegate_registry gearbox_configuration_settings gearbox_delegates_xnnpack gearbox_runtime gearbox_runtime_bundle gearbox_runtime_kernels_builtin_ops gearbox_tests_support gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_runtime_runtime_test PACKAGE tests/runtime
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_library(gearbox_tests_support PACKAGE tests/support
  SOURCES tests/support/model_writer.cc tests/support/toy_delegate.cc
  DEPS gearbox_runtime gearbox_runtime_c_views gearbox_runtime_kernels_builtin_ops absl::strings gearbox_flatbuffers)

_gearbox_program(gearbox_tests_writer_libwriting_delegate.so PACKAGE tests/writer
  FILE libwriting_delegate.so SHARED
  SOURCES tests/writer/writing_delegate.cc
  DEPS gearbox_runtime_writer absl::strings
  LINK_OPTIONS -Wl,-Bsymbolic)

_gearbox_program(gearbox_tests_writer_model_writer_test PACKAGE tests/writer
  FILE model_writer_test
  SOURCES tests/writer/model_writer_test.cc
  DEPS gearbox_runtime_writer gearbox_tests_support gearbox_com_google_googletest_gtest_main)

_gearbox_test(gearbox_tests_writer_model_writer_test PACKAGE tests/writer
  DATA schema/enums.fbs schema/model.fbs schema/options.fbs schema/options2.fbs)

_gearbox_program(gearbox_tests_writer_round_trip PACKAGE tests/writer
  FILE round_trip
  SOURCES tests/writer/round_trip.cc
  DEPS gearbox_base_file gearbox_runtime_writer gearbox_tests_support)

_gearbox_test(gearbox_tests_python_test PACKAGE tests EXCLUSIVE
  SCRIPT tests/python_test.sh
  AFTER gearbox_benchmarks_bandwidth gearbox_benchmarks_experiment_simulations gearbox_benchmarks_language_worker gearbox_benchmarks_peak gearbox_benchmarks_worker gearbox_bindings_litert_libgearbox_delegate.so gearbox_examples_language_model_generate gearbox_examples_stable_delegate_libsample_delegate.so gearbox_tests_acceleration_validation_libunruly.so gearbox_tests_bindings_c_api_check gearbox_tests_compute_gearbox_on_target gearbox_tests_delegates_libtest_opencl.so gearbox_tests_delegates_libtest_vulkan.so gearbox_tests_experiments_probe gearbox_tests_fuzz_bundle_sweep gearbox_tests_interop_beside_litert_gearbox_first gearbox_tests_interop_beside_litert_litert_first gearbox_tests_interop_beside_litert_litert_shared gearbox_tests_mobile_android_test gearbox_tests_mobile_libvalidation_child.so gearbox_tests_random_graphs_list_rewritten gearbox_tests_random_graphs_resize_check gearbox_tests_writer_libwriting_delegate.so gearbox_tests_writer_round_trip gearbox_tools_gearbox gearbox_tools_rules_compile_settings gearbox_tools_rules_compile_settings_with_protobuf gearbox_tools_rules_select_kernels gearbox_tools_rules_test_policy gearbox_schema_configuration_headers gearbox_schema_enums_headers gearbox_schema_model_headers gearbox_schema_policy_headers)
