#!/usr/bin/perl
# Prints a free loopback port, and runs a command for each connection to it, with that as its input and output.
#
# It is in Perl because an image may have no other language that can open a socket.
use strict;
use IO::Socket::INET;

my $door = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 16) or die "cannot listen: $!\n";
syswrite STDOUT, $door->sockport . "\n";
while (my $client = $door->accept) {
    next if fork;
    open STDIN, '<&', $client or exit 1;
    open STDOUT, '>&', $client or exit 1;
    exec @ARGV;
}
