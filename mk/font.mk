# The font of the labels that the command draws. It is built in, so that the binary stands alone.
# Debian has it in fonts-dejavu-core; FONT may name any other TrueType or OpenType file.

FONT ?= $(firstword $(wildcard $(addsuffix /DejaVuSans-Bold.ttf,/usr/share/fonts/* /usr/share/fonts/*/*)) \
                    /usr/share/fonts/truetype/dejavu/DejaVuSans-Bold.ttf)

COMMAND_CFLAGS += -DFONT_FILE='"$(FONT)"'
$(BUILD)/objects/tools/render/font.o: $(FONT)

%/DejaVuSans-Bold.ttf:
	$(if $(wildcard $@),,$(error DejaVuSans-Bold.ttf is missing: run tools/setup.sh, or give FONT=FILE))
