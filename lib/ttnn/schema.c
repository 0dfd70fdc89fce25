#include "lib/ttnn/schema.h"

#include <string.h>

#define RECORD_COLUMNS                                                                             \
    "tensor_id int UNIQUE, golden_tensor_id int, matches bool, desired_pcc bool, actual_pcc float"
#define INPUT_COLUMNS "operation_id int, input_index int, tensor_id int"
#define OUTPUT_COLUMNS "operation_id int, output_index int, tensor_id int"

const TableSchema ttnn_tables[TABLE_COUNT] = {
    [TABLE_DEVICES] = {"devices",
                       "device_id int, num_y_cores int, num_x_cores int, num_y_compute_cores int, "
                       "num_x_compute_cores int, worker_l1_size int, l1_num_banks int, "
                       "l1_bank_size int, address_at_first_l1_bank int, "
                       "address_at_first_l1_cb_buffer int, num_banks_per_storage_core int, "
                       "num_compute_cores int, num_storage_cores int, total_l1_memory int, "
                       "total_l1_for_tensors int, total_l1_for_interleaved_buffers int, "
                       "total_l1_for_sharded_buffers int, cb_limit int"},
    [TABLE_OPERATIONS] = {"operations", "operation_id int UNIQUE, name text, duration float"},
    [TABLE_ARGUMENTS] = {"operation_arguments", "operation_id int, name text, value text"},
    [TABLE_STACKS] = {"stack_traces", "operation_id int, stack_trace text"},
    [TABLE_TENSORS] = {"tensors",
                       "tensor_id int UNIQUE, shape text, dtype text, layout text, "
                       "memory_config text, device_id int, address int, buffer_type int"},
    [TABLE_INPUTS] = {"input_tensors", INPUT_COLUMNS},
    [TABLE_OUTPUTS] = {"output_tensors", OUTPUT_COLUMNS},
    [TABLE_BUFFERS] = {"buffers", "operation_id int, device_id int, address int, "
                                  "max_size_per_bank int, buffer_type int"},
    [TABLE_LOCAL] = {"local_tensor_comparison_records", RECORD_COLUMNS},
    [TABLE_GLOBAL] = {"global_tensor_comparison_records", RECORD_COLUMNS},
    [TABLE_PLACEMENTS] = {"device_tensors", "tensor_id int, device_id int, address int"},
    [TABLE_PAGES] = {"buffer_pages", "operation_id int, device_id int, address int, core_y int, "
                                     "core_x int, bank_id int, page_index int, page_address int, "
                                     "page_size int, buffer_type int"},
    [TABLE_GRAPHS] = {"captured_graph", "operation_id int, captured_graph text"},
    [TABLE_CHUNKS] = {"buffer_chunks",
                      "operation_id int, device_id int, address int, core_y int, "
                      "core_x int, bank_id int, chunk_address int, "
                      "chunk_size int, page_size int, num_pages int, buffer_type int"},
    [TABLE_ERRORS] = {"errors", "operation_id int, error_type text, error_message text"},
    [TABLE_CONSUMERS] = {"tensor_consumers", INPUT_COLUMNS},
    [TABLE_PRODUCERS] = {"tensor_producers", OUTPUT_COLUMNS},
};

GStrv
ttnn_column_names(TableId table)
{
    GStrv names = g_strsplit(ttnn_tables[table].columns, ", ", -1);
    for (char **name = names; *name != NULL; name++)
        (*name)[strcspn(*name, " ")] = '\0';
    return names;
}

static const char *const buffer_kinds[] = {"dram", "l1", "system_memory", "l1_small", "trace"};

const char *
ttnn_buffer_kind(int type)
{
    return type >= 0 && type < (int)G_N_ELEMENTS(buffer_kinds) ? buffer_kinds[type] : "unknown";
}

int
ttnn_buffer_type(const char *name)
{
    for (int type = 0; name != NULL && type < (int)G_N_ELEMENTS(buffer_kinds); type++) {
        if (g_ascii_strcasecmp(ttnn_without_prefix(name), buffer_kinds[type]) == 0)
            return type;
    }
    return -1;
}

const char *
ttnn_without_prefix(const char *name)
{
    for (const char *mark; (mark = strpbrk(name, ".:")) != NULL;)
        name = mark + 1;
    return name;
}
