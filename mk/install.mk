# make install [PREFIX=/usr/local] [DESTDIR=]   the command, the library, its headers and the manual
# make install-library                          the library and its headers alone
# make uninstall                                removes either, given the same variables

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
INSTALL ?= install
LDCONFIG ?= ldconfig

HEADERS := karat.h $(patsubst api/%,%,$(wildcard api/karat/*.h))
INSTALLED_SO = $(DESTDIR)$(LIBDIR)/libkarat.so.$(VERSION)
INSTALLED_PC = $(DESTDIR)$(LIBDIR)/pkgconfig/karat.pc
INSTALLED_CMAKE = $(DESTDIR)$(LIBDIR)/cmake/Karat
CMAKE_FILES := KaratConfig.cmake KaratConfigVersion.cmake
INSTALLED_MANUAL = $(DESTDIR)$(DATADIR)/man/man1/karat.1
INSTALLED_COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions/karat

# The loader finds a library in /usr/local/lib only through its cache.
REFRESH_LOADER = if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then $(LDCONFIG) || true; fi

.PHONY: install install-library uninstall

install-library: $(BUILD)/libkarat.a $(BUILD)/$(SONAME)
	for header in $(HEADERS); do \
	    $(INSTALL) -D -m 644 api/$$header "$(DESTDIR)$(INCLUDEDIR)/$$header" || exit; done
	$(INSTALL) -D -m 644 $(BUILD)/libkarat.a "$(DESTDIR)$(LIBDIR)/libkarat.a"
	$(INSTALL) -m 755 $(BUILD)/$(SONAME) "$(INSTALLED_SO)"
	ln -sf libkarat.so.$(VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libkarat.so"
	printf '%s\n' "libdir=$(LIBDIR)" "includedir=$(INCLUDEDIR)" '' 'Name: karat' \
	    'Description: An ONNX inference engine for CPUs' 'Version: $(VERSION)' \
	    'Cflags: -I"$${includedir}"' 'Libs: -L"$${libdir}" -lkarat' \
	    'Libs.private: $(strip $(LIBRARY_LIBS))' | $(INSTALL) -D -m 644 /dev/stdin "$(INSTALLED_PC)"
	for file in $(CMAKE_FILES); do \
	    sed -e 's|@VERSION@|$(VERSION)|; s|@SONAME@|$(SONAME)|; s|@LIBS@|$(strip $(LIBRARY_LIBS))|' \
	        -e "s|@INCLUDEDIR@|$$(realpath -m --relative-to="$(DESTDIR)$(LIBDIR)" "$(DESTDIR)$(INCLUDEDIR)")|" \
	        mk/install/$$file.in | $(INSTALL) -D -m 644 /dev/stdin "$(INSTALLED_CMAKE)/$$file" || exit; done
	@$(REFRESH_LOADER)

install: install-library $(BUILD)/karat $(BUILD)/karat.1
	$(INSTALL) -D -m 755 $(BUILD)/karat "$(DESTDIR)$(BINDIR)/karat"
	$(INSTALL) -D -m 644 $(BUILD)/karat.1 "$(INSTALLED_MANUAL)"
	$(INSTALL) -D -m 644 mk/install/completion.bash "$(INSTALLED_COMPLETION)"

$(BUILD)/karat.1: $(BUILD)/karat mk/install/manual.sh
	mk/install/manual.sh $< > $@

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/karat" "$(INSTALLED_MANUAL)" "$(INSTALLED_COMPLETION)" \
	    "$(INSTALLED_PC)" "$(INSTALLED_SO)" \
	    $(foreach name,libkarat.a libkarat.so $(SONAME),"$(DESTDIR)$(LIBDIR)/$(name)") \
	    $(foreach name,$(CMAKE_FILES),"$(INSTALLED_CMAKE)/$(name)") \
	    $(foreach name,$(HEADERS),"$(DESTDIR)$(INCLUDEDIR)/$(name)")
	rmdir "$(DESTDIR)$(INCLUDEDIR)/karat" "$(INSTALLED_CMAKE)" 2>/dev/null || true
	@$(REFRESH_LOADER)
