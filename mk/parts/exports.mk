# The names of the public functions, for the linkers that must be told them.

PUBLIC_HEADERS := api/karat.h $(wildcard api/karat/*.h)

$(BUILD)/generated/exports.txt: $(PUBLIC_HEADERS)
	@mkdir -p $(@D)
	@cat $^ | tr '\n' ' ' | grep -o 'KARAT_API [^(;#]*(' | grep -o 'karat_[a-z0-9_]*($$' | tr -d '(' > $@
