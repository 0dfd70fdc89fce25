noinst_LTLIBRARIES += plugins/libjson.la
plugins_libjson_la_CPPFLAGS = $(AM_CPPFLAGS) $(JSON_CFLAGS)
plugins_libjson_la_LIBADD = $(JSON_LIBS)
plugins_libjson_la_SOURCES = plugins/common/json.c plugins/common/json.h

EXPORTED = plugins/analysis/export/exported.c plugins/analysis/export/exported.h

plugin_LTLIBRARIES += plugins/analysis-csv.la
plugins_analysis_csv_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_csv_la_LIBADD = plugins/libcommon.la
plugins_analysis_csv_la_SOURCES = plugins/analysis/export/csv.c plugins/analysis/export/lines.h

plugin_LTLIBRARIES += plugins/analysis-jsonl.la
plugins_analysis_jsonl_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_jsonl_la_LIBADD = plugins/libjson.la plugins/libcommon.la
plugins_analysis_jsonl_la_SOURCES = plugins/analysis/export/jsonl.c plugins/analysis/export/lines.h

plugin_LTLIBRARIES += plugins/analysis-npy.la
plugins_analysis_npy_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_npy_la_LIBADD = plugins/libcommon.la
plugins_analysis_npy_la_SOURCES = plugins/analysis/export/npy.c $(EXPORTED)

plugin_LTLIBRARIES += plugins/analysis-safetensors.la
plugins_analysis_safetensors_la_LDFLAGS = $(PLUGIN_LDFLAGS)
plugins_analysis_safetensors_la_LIBADD = plugins/libjson.la plugins/libcommon.la
plugins_analysis_safetensors_la_SOURCES = plugins/analysis/export/safetensors.c $(EXPORTED)

exportdir = $(pipelinedir)/export
dist_export_DATA = etc/export/csv.yaml etc/export/jsonl.yaml etc/export/npy.yaml \
	etc/export/safetensors.yaml

PLUGIN_MANUALS += plugins/analysis/export/README.md
