//! Symbols that binaries may link and that this runtime does not implement. Calling one stops the program.
//!
//! They have a section to themselves. By that, switching knows them, and leaves their callers on their own runtime.

use omp_runtime::raw::message;

macro_rules! unsupported {
    ($($what:literal { $($name:ident)* })*) => {$($(
        const _: () = {
            #[unsafe(export_name = stringify!($name))]
            #[unsafe(link_section = ".unsupported")]
            extern "C" fn entry() -> ! {
                stop(stringify!($name), $what)
            }
        };
    )*)*};
}

#[cold]
#[inline(never)]
fn stop(name: &str, what: &str) -> ! {
    message::fatal(format_args!("the program called {name}, but {what} is not supported"))
}

unsupported! {
    "OpenACC" {
        GOACC_data_end GOACC_data_start GOACC_declare GOACC_enter_data GOACC_enter_exit_data GOACC_exit_data
        GOACC_get_num_threads GOACC_get_thread_num GOACC_init GOACC_parallel GOACC_parallel_keyed GOACC_set_device
        GOACC_shutdown GOACC_update GOACC_wait
        acc_async_test acc_async_test_all acc_async_test_all_h_ acc_async_test_h_ acc_async_wait acc_async_wait_all
        acc_attach acc_attach_async acc_copyin acc_copyin_32_h_ acc_copyin_64_h_ acc_copyin_array_h_ acc_copyin_async
        acc_copyin_async_32_h_ acc_copyin_async_64_h_ acc_copyin_async_array_h_ acc_copyout acc_copyout_32_h_
        acc_copyout_64_h_ acc_copyout_array_h_ acc_copyout_async acc_copyout_async_32_h_ acc_copyout_async_64_h_
        acc_copyout_async_array_h_ acc_copyout_finalize acc_copyout_finalize_32_h_ acc_copyout_finalize_64_h_
        acc_copyout_finalize_array_h_ acc_copyout_finalize_async acc_copyout_finalize_async_32_h_
        acc_copyout_finalize_async_64_h_ acc_copyout_finalize_async_array_h_ acc_create acc_create_32_h_
        acc_create_64_h_ acc_create_array_h_ acc_create_async acc_create_async_32_h_ acc_create_async_64_h_
        acc_create_async_array_h_ acc_delete acc_delete_32_h_ acc_delete_64_h_ acc_delete_array_h_ acc_delete_async
        acc_delete_async_32_h_ acc_delete_async_64_h_ acc_delete_async_array_h_ acc_delete_finalize
        acc_delete_finalize_32_h_ acc_delete_finalize_64_h_ acc_delete_finalize_array_h_ acc_delete_finalize_async
        acc_delete_finalize_async_32_h_ acc_delete_finalize_async_64_h_ acc_delete_finalize_async_array_h_ acc_detach
        acc_detach_async acc_detach_finalize acc_detach_finalize_async acc_deviceptr acc_free acc_get_cuda_stream
        acc_get_current_cuda_context acc_get_current_cuda_device acc_get_device_num acc_get_device_num_h_
        acc_get_device_type acc_get_device_type_h_ acc_get_num_devices acc_get_num_devices_h_ acc_get_property
        acc_get_property_h_ acc_get_property_string acc_get_property_string_h_ acc_hostptr acc_init acc_init_h_
        acc_is_present acc_is_present_32_h_ acc_is_present_64_h_ acc_is_present_array_h_ acc_malloc acc_map_data
        acc_memcpy_device acc_memcpy_device_async acc_memcpy_from_device acc_memcpy_from_device_async
        acc_memcpy_to_device acc_memcpy_to_device_async acc_on_device acc_on_device_h_ acc_pcopyin acc_pcreate
        acc_present_or_copyin acc_present_or_copyin_32_h_ acc_present_or_copyin_64_h_ acc_present_or_copyin_array_h_
        acc_present_or_create acc_present_or_create_32_h_ acc_present_or_create_64_h_ acc_present_or_create_array_h_
        acc_prof_lookup acc_prof_register acc_prof_unregister acc_register_library acc_set_cuda_stream
        acc_set_device_num acc_set_device_num_h_ acc_set_device_type acc_set_device_type_h_ acc_shutdown acc_shutdown_h_
        acc_unmap_data acc_update_device acc_update_device_32_h_ acc_update_device_64_h_ acc_update_device_array_h_
        acc_update_device_async acc_update_device_async_32_h_ acc_update_device_async_64_h_
        acc_update_device_async_array_h_ acc_update_self acc_update_self_32_h_ acc_update_self_64_h_
        acc_update_self_array_h_ acc_update_self_async acc_update_self_async_32_h_ acc_update_self_async_64_h_
        acc_update_self_async_array_h_ acc_wait acc_wait_all acc_wait_all_async acc_wait_all_async_h_ acc_wait_all_h_
        acc_wait_async acc_wait_async_h_ acc_wait_h_
    }
    "offloading to a device" {
        GOMP_PLUGIN_acc_default_dim GOMP_PLUGIN_acc_thread GOMP_PLUGIN_async_unmap_vars GOMP_PLUGIN_debug
        GOMP_PLUGIN_error GOMP_PLUGIN_fatal GOMP_PLUGIN_goacc_profiling_dispatch GOMP_PLUGIN_goacc_thread
        GOMP_PLUGIN_malloc GOMP_PLUGIN_malloc_cleared GOMP_PLUGIN_realloc GOMP_PLUGIN_target_rev
        GOMP_PLUGIN_target_task_completion
        omp_get_dyn_gprivate_memspace omp_get_dyn_gprivate_nofb_ptr omp_get_dyn_gprivate_ptr omp_get_dyn_gprivate_size
    }
    "this routine of Intel's Fortran module" {
        omp_lib_mp_omp_get_interop_name_ omp_lib_mp_omp_get_interop_ptr_ omp_lib_mp_omp_get_interop_rc_desc_
        omp_lib_mp_omp_get_interop_str_ omp_lib_mp_omp_get_interop_type_desc_ omp_lib_mp_omp_get_uid_from_device_
    }
    "this private interface of libomp" {
        __kmpc_calc_original_ivs_rectang __kmpc_for_collapsed_init __kmpc_get_parent_taskid __kmpc_invoke_task_func
        __kmpc_process_loop_nest_rectang __kmpc_task_get_depnode __kmpc_task_get_successors
        __kmpc_threadprivate_register_vec
    }
}
