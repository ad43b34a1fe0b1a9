#!/usr/bin/perl
# Gives a container without a network an address and a default route that lead nowhere.
#
# Programs learn their own address by pointing a UDP socket at some outside host, which sends nothing. That now
# works. Connections, pings and name look-ups are refused at once, as they were before.
use strict;
use Socket;

my ($NEW_LINK, $NEW_ADDRESS, $NEW_ROUTE, $NEW_RULE) = (16, 20, 24, 32);
my ($CREATE_AND_ANSWER, $MAIN_TABLE, $LOOK_UP, $UNREACHABLE) = (0x605, 254, 1, 7);
my ($address, $index) = (inet_aton('192.0.2.1'), 77);

# Never where there is a network already.
open my $routes, '<', '/proc/net/route' or exit;
exit if (() = <$routes>) > 1;
socket my $kernel, 16, SOCK_RAW, 0 or exit;

sub field { my ($kind, $value) = @_; pack 'S S a* x!4', 4 + length $value, $kind, $value }

sub ask {
    my ($kind, $body) = @_;
    send $kernel, pack('L S S L L', 16 + length $body, $kind, $CREATE_AND_ANSWER, 1, 0) . $body, 0;
    recv $kernel, my $answer, 4096, 0;
    return unpack('x16 l', $answer) == 0;
}

sub rule {
    my ($priority, $action, $table, @fields) = @_;
    return ask $NEW_RULE, pack('C8 L', AF_INET, 0, 0, 0, $table, 0, 0, $action, 0) . field(6, pack 'L', $priority) . join '', @fields;
}

my $udp = field(22, pack 'C', 17);
# A kernel that cannot tell these apart gets no route, since a connection would wait for its time limit.
rule(100, $LOOK_UP, $MAIN_TABLE, $udp) && rule(101, $UNREACHABLE, 0) or exit;
if (open my $resolver, '>', '/etc/resolv.conf') { print $resolver "nameserver 127.0.0.1\n" }
my $up = pack 'C x S l L L', 0, 0, $index, 1, 1;
$index = 1 unless ask $NEW_LINK, $up . field(3, "eth0\0") . field(18, field(1, 'dummy'));
ask $NEW_ADDRESS, pack('C4 L', AF_INET, 32, 0, 0, $index) . field(2, $address);
ask $NEW_ROUTE, pack('C8 L', AF_INET, 0, 0, 0, $MAIN_TABLE, 4, 253, 1, 0) . field(4, pack 'L', $index) . field(7, $address);
