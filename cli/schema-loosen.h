/* What holds anywhere in a pipeline file, said once instead of at each key of the schema. */
#pragma once

#include <json.h>

/* Lets any key or value be a placeholder, and any value that is not required be null. */
void schema_loosen(json_object *root);
