# The style and the script of the page that `karat diff --html` writes are built into the command.

$(BUILD)/objects/tools/diff/page.o: tools/diff/page.css tools/diff/page.js
