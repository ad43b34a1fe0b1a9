PREFIX ?= /usr/local
CFLAGS ?= -O2 -Wall

runs: main.o runs.o
	$(CC) $(LDFLAGS) -o $@ main.o runs.o

test_runs: test_runs.o runs.o
	$(CC) $(LDFLAGS) -o $@ test_runs.o runs.o

main.o runs.o test_runs.o: runs.h

test: test_runs
	./test_runs

install: runs
	install -D runs $(DESTDIR)$(PREFIX)/bin/runs

.PHONY: test install
