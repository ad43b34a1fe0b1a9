#!/usr/bin/perl
# Appends to a file each TCP port that begins to listen while the calling process lives.
#
# Usage: watch_ports.pl FILE. It returns once it knows the ports that were open before, and goes on in the background.
# It is in Perl because a server may listen for only a moment, and an image may have no other language as quick.
use strict;

sub listening {
    my @ports;
    for my $table ('/proc/net/tcp', '/proc/net/tcp6') {
        open my $rows, '<', $table or next;
        push @ports, map { /^\s*\d+: \w+:(\w+) \w+:\w+ 0A / ? hex $1 : () } <$rows>;
    }
    return @ports;
}

my $caller = getppid;
my %known = map { $_ => 1 } listening();
exit if fork;
open my $list, '>>', $ARGV[0] or exit 1;
while (-d "/proc/$caller") {
    syswrite $list, "$_\n" for grep { !$known{$_}++ } listening();
    select undef, undef, undef, 0.01;    ## no critic (ProhibitSleepViaSelect)
}
