/* `tenspect plugins` and `tenspect devices`, for people. */
#pragma once

#include <tenspect/tenspect.h>

void listing_print_plugins(const TspValue *plugins);
void listing_print_plugin_options(const TspValue *plugins);
void listing_print_devices(const TspValue *backends);
